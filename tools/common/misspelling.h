/* What was likely meant by a long option that a tool does not have. */
#pragma once

#include "common/cli.h"

/* For "--formt", "--format"; for "--json", "--format json"; for "--j", "--join or --jobs".
 * The caller frees it. NULL if nothing comes close. */
char *option_meant(const struct cli_option *options, const char *given);
