/* Which hooks would attach to a job here, judged by an inventory, the names in the frameworks'
 * libraries and the environment. */
#pragma once

#include "format/facts.h"

enum prospect {
    PROSPECT_ATTACHES,
    PROSPECT_PARTLY,
    PROSPECT_FAILS,
    PROSPECT_OFF,
    PROSPECT_ABSENT, /* there is nothing to attach to */
};

struct outlook {
    const char *hook;
    enum prospect prospect;
    const char *detail;
    const char *advice; /* NULL where nothing needs doing */
};

const char *prospect_name(enum prospect prospect);

/* Returns an array of struct outlook, whose texts live as long as `facts`. `library` is the
 * preload's path. */
struct array outlooks_for(const struct array *facts, const char *library);
