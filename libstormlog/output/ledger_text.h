/* Ledgers for the terminal. Each starts with a blank line, or prints nothing. */
#pragma once

#include "analysis/report.h"

#include <stdio.h>

/* `categories` split the tensors, and may be NULL. */
void print_device_ledger(FILE *out, const struct report *report,
                         const struct process_report *process, const struct ledger *ledger,
                         const uint64_t *categories, int indent);

void print_host_ledger(FILE *out, const struct ledger *ledger, const struct host_sample *host,
                       int indent);
