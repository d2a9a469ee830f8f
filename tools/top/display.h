/* Puts the view on the terminal: a title, the tabs, the part of a page that fits, and a last line.
 */
#pragma once

#include "top/view.h"

/* Returns the page that it showed, which is good until the view is refreshed. The caller frees it.
 */
struct page display(struct view *view);

/* Down by that many choices, or lines where there are none; up if negative. */
void display_scroll(struct view *view, const struct page *page, long steps);

/* The one under the cursor, or NULL. */
const struct choice *display_choice(struct view *view, const struct page *page);
