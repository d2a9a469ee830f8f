/* Where a device's memory was at one moment, as far as this process can tell. */
#pragma once

#include "format/state.h"

/* total = tensors + waiting + idle + outside + unaccounted + free, when the total is known. */
struct ledger {
    uint64_t total_bytes; /* 0 when the driver could not be asked, and for the host */
    uint64_t free_bytes;
    uint64_t tensor_bytes;
    uint64_t waiting_bytes; /* freed, and still in use by a stream */
    uint64_t idle_bytes;    /* reserved by a framework's pool, and unused */
    uint64_t outside_bytes; /* this process's own, straight from the driver */
    uint64_t unaccounted_bytes;
    uint64_t largest_hole_bytes;
    pool_id framework_pool; /* the largest there; 0 if there is none */
    pool_id outside_pool;
};

struct ledger ledger_at_oom(const struct state *state, const struct event *oom);
