#include "common/what_if.h"

int what_if_run(struct selection *selection, const char *conditions, bool as_json)
{
    (void)selection, (void)as_json;
    cli_fail(EXIT_USAGE, "--what-if %s: no such condition", conditions);
}
