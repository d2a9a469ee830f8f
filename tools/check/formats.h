/* A verdict in each of its forms. stormlog-check(1) describes them. */
#pragma once

#include "check/verdict.h"

void check_print_text(FILE *out, const struct verdict *verdict);
void check_print_json(FILE *out, const struct verdict *verdict);
void check_print_junit(FILE *out, const struct verdict *verdict);
void check_print_markdown(FILE *out, const struct verdict *verdict);
void check_print_github(FILE *out, const struct verdict *verdict);

/* "  96.0 MiB  train.py:57 in step | history.append(loss)". */
struct path culprit_label(const struct culprit *culprit);
