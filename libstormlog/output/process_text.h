/* One process of a report for the terminal: its loop, its pools and its ledgers. */
#pragma once

#include "analysis/report.h"

#include <stdio.h>

void print_process(FILE *out, const struct report *report, const struct process_report *process,
                   size_t most_sites);
