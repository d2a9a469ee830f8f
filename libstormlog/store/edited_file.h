/* Small files that people edit, as their editors and shells save them. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* The text as UTF-8, with no byte order mark and a newline for each line's end. NULL on failure,
 * and `*problem` then says why. The caller frees whichever it gets. */
char *edited_file_load(const char *path, char **problem);

/* Parses that text, and refuses a key that stands twice. NULL on failure, as above. */
json_t *edited_json_parse(const char *text, char **problem);

/* Whether they are equal but for case, and for '-', '_' and ' ' standing for each other. */
bool words_match(const char *left, const char *right);

/* The end of a message about an unknown word: "did you mean max-peak?", or else the list of the
 * known ones, which ends with NULL. The caller frees it. */
char *word_hint(const char *word, const char *const *known);
