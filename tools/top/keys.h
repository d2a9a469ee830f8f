/* What each key does. */
#pragma once

#include "top/view.h"

/* `page` is the one on the terminal. Returns false to quit. */
bool keys_press(struct view *view, const struct page *page, int key);
