#include "replay/ledger.h"

#include "store/memory.h"

struct span {
    uint64_t start;
    uint64_t end;
};

static int compare_spans(const void *left, const void *right)
{
    return compare_numbers(((const struct span *)left)->start, ((const struct span *)right)->start);
}

/* Neighbouring ranges of an expandable segment are one; ordinary segments never join. */
static bool continues(const struct pool_segment *first, const struct pool_segment *second)
{
    return first->flags & second->flags & FLAG_EXPANDABLE && first->stream == second->stream &&
           first->address + first->size_bytes == second->address;
}

static uint64_t largest_hole(const struct state *state, const struct pool *pool)
{
    struct array used = ARRAY_OF(struct span);
    map_each (struct block, block, &state->blocks[LAYER_TENSOR])
        if (block->pool == pool->id)
            *(struct span *)must(array_push(&used)) =
                (struct span){block->address, block->address + block->size_bytes};
    array_sort(&used, compare_spans);

    const struct span *spans = used.items;
    size_t next = 0;
    uint64_t largest_bytes = 0;
    uint64_t hole_start = 0;
    array_each (const struct pool_segment, segment, &pool->segments) {
        uint64_t end = segment->address + segment->size_bytes;
        if (segment == pool->segments.items || !continues(segment - 1, segment))
            hole_start = segment->address;
        for (; next < used.count && spans[next].start < end; next++) {
            if (spans[next].start > hole_start)
                largest_bytes = MAX_OF(largest_bytes, spans[next].start - hole_start);
            hole_start = MAX_OF(hole_start, spans[next].end);
        }
        if (end > hole_start)
            largest_bytes = MAX_OF(largest_bytes, end - hole_start);
    }
    array_free(&used);
    return largest_bytes;
}

static uint64_t less(uint64_t bytes, uint64_t taken_bytes)
{
    return bytes - MIN_OF(bytes, taken_bytes);
}

struct ledger ledger_at_oom(const struct state *state, const struct event *oom)
{
    struct ledger ledger = {.total_bytes = oom->address, .free_bytes = oom->detail};
    uint64_t largest_reserved_bytes = 0;
    map_each (const struct pool, pool, &state->pools) {
        enum memory memory = pool_memory(pool->id);
        if (!pools_compete(pool->id, oom->pool) ||
            !(memory == MEMORY_DEVICE || pool_is_host(pool->id)))
            continue;
        if (pool_is_driver(pool->id)) {
            ledger.outside_bytes += pool->live_bytes;
            ledger.outside_pool = pool->id;
            continue;
        }
        ledger.tensor_bytes += pool->live_bytes;
        ledger.waiting_bytes += pool->waiting_bytes;
        ledger.idle_bytes += less(pool->reserved_bytes, pool->live_bytes + pool->waiting_bytes);
        ledger.largest_hole_bytes = MAX_OF(ledger.largest_hole_bytes, largest_hole(state, pool));
        if (pool->reserved_bytes >= largest_reserved_bytes) {
            largest_reserved_bytes = pool->reserved_bytes;
            ledger.framework_pool = pool->id;
        }
    }
    ledger.unaccounted_bytes =
        less(ledger.total_bytes, ledger.free_bytes + ledger.tensor_bytes + ledger.waiting_bytes +
                                     ledger.idle_bytes + ledger.outside_bytes);
    return ledger;
}
