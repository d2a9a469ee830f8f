/* The page's data: what its scripts, in page/, draw. */
#pragma once

#include "report/page_values.h"

json_t *page_session(const struct gallery *gallery, const struct detail *detail);
