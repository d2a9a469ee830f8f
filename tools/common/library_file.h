/* Looks into shared libraries on disk, without loading them. Each function takes a folder and a
 * glob pattern under it, and tells whether any library that matches has the thing. */
#pragma once

#include <stdbool.h>

bool library_exists(const char *folder, const char *pattern);
bool library_exports(const char *folder, const char *pattern, const char *symbol);

/* A symbol, defined or needed, with this in its name. */
bool library_mentions(const char *folder, const char *pattern, const char *fragment);

/* A constant string that ends with this, such as a class's RTTI name. */
bool library_holds_text(const char *folder, const char *pattern, const char *text);
