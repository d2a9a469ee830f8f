#include "analysis/oom.h"

#include "format/files.h"
#include "format/size.h"
#include "store/memory.h"

#include <stdlib.h>

enum {
    MOST_SITES = 25
};

/* Nearly any holder could cover a small shortfall, and freeing it would only delay the failure.
 * One is the cause only if it has this share of the device, and more than the tensors have. */
enum {
    DOMINANT_SHARE_DIVISOR = 4
};

static uint64_t shortfall(const struct oom_report *oom)
{
    return oom->event.size_bytes - MIN_OF(oom->event.size_bytes, oom->ledger.free_bytes);
}

static bool is_from_driver(const struct oom_report *oom)
{
    return pool_is_driver(oom->event.pool);
}

static bool is_dominant(const struct oom_report *oom, uint64_t held_bytes)
{
    const struct ledger *ledger = &oom->ledger;
    return ledger->total_bytes && held_bytes >= shortfall(oom) &&
           held_bytes > ledger->tensor_bytes && held_bytes > ledger->unaccounted_bytes &&
           held_bytes >= ledger->total_bytes / DOMINANT_SHARE_DIVISOR;
}

static struct array top_sites(struct oom_report *oom, const struct state *state, pool_id pool)
{
    struct array sites = sites_of_pool(&oom->process->frames, state, pool, MOMENT_NOW);
    sites.count = MIN_OF(sites.count, MOST_SITES);
    return sites;
}

static void blame_request(struct oom_report *oom)
{
    *(struct site *)must(array_push(&oom->sites)) = oom->site;
}

static bool try_host_memory(struct oom_report *oom, const struct state *state)
{
    (void)state;
    if (!pool_is_host(oom->event.pool))
        return false;
    bool pinned = pool_memory(oom->event.pool) == MEMORY_PINNED;
    oom->reason = text_format("The host could not give %s of %smemory.",
                              SIZE_TEXT(oom->event.size_bytes), pinned ? "pinned " : "");
    if (oom->event.size_bytes > oom->ledger.tensor_bytes + oom->ledger.outside_bytes)
        blame_request(oom);
    lines_add(&oom->advice,
              "Ask for less or keep less on the host, or raise the job's memory limit.");
    return true;
}

static bool try_capacity(struct oom_report *oom, const struct state *state)
{
    (void)state;
    if (!oom->ledger.total_bytes || oom->event.size_bytes <= oom->ledger.total_bytes)
        return false;
    oom->reason = text_format("This one request is larger than the whole device, %s.",
                              SIZE_TEXT(oom->ledger.total_bytes));
    blame_request(oom);
    lines_add(&oom->advice, "Check the shapes on that line, or work in smaller pieces.");
    return true;
}

static bool try_limit(struct oom_report *oom, const struct state *state)
{
    if (!(oom->event.flags & FLAG_NOT_ASKED) || !oom->ledger.total_bytes || shortfall(oom))
        return false;
    const struct pool *pool = map_find(&state->pools, oom->event.pool);
    oom->reason =
        text_format("PyTorch stopped at its own cap, holding %s, while the device had room.",
                    SIZE_TEXT(pool ? pool->reserved_bytes : 0));
    lines_add(&oom->advice,
              "Raise or remove the fraction given to set_per_process_memory_fraction().");
    return true;
}

static bool try_idle_pool(struct oom_report *oom, const struct state *state)
{
    (void)state;
    const struct ledger *ledger = &oom->ledger;
    bool covers = ledger->total_bytes && ledger->idle_bytes >= MAX_OF(shortfall(oom), 1);
    /* Memory that keeps growing outside the pool would soon use up the idle cache too. */
    if (!is_from_driver(oom) || !covers || ledger->idle_bytes <= ledger->outside_bytes)
        return false;
    oom->reason =
        text_format("This request went straight to the driver, while PyTorch's cache held "
                    "%s that it was not using.",
                    SIZE_TEXT(ledger->idle_bytes));
    blame_request(oom);
    lines_add(&oom->advice, "Call torch.cuda.empty_cache() before that line, or run it earlier.");
    return true;
}

static bool try_outside_allocator(struct oom_report *oom, const struct state *state)
{
    if (is_from_driver(oom) || !is_dominant(oom, oom->ledger.outside_bytes))
        return false;
    oom->reason = text_format("This process holds %s outside PyTorch's pool, where PyTorch's own "
                              "figures do not show it.",
                              SIZE_TEXT(oom->ledger.outside_bytes));
    oom->sites = top_sites(oom, state, oom->ledger.outside_pool);
    lines_add(&oom->advice, "Free or limit what those lines take from the driver.");
    return true;
}

static bool say_what_is_missing(struct oom_report *oom, const struct state *state)
{
    (void)state;
    const struct ledger *ledger = &oom->ledger;
    uint64_t own_bytes = ledger->tensor_bytes + ledger->idle_bytes + ledger->outside_bytes;
    if (!ledger->total_bytes)
        oom->reason = text_format("The driver could not say how much of the device was free.");
    else if (ledger->unaccounted_bytes > own_bytes)
        oom->reason = text_format("%s of the device is in no allocation of this process. Likely "
                                  "another process holds it: see nvidia-smi.",
                                  SIZE_TEXT(ledger->unaccounted_bytes));
    else if (!is_from_driver(oom) && ledger->idle_bytes >= oom->event.size_bytes)
        oom->reason =
            text_format("The cache had %s idle, but no piece that could serve this request. "
                        "One moment does not show whether another layout would fit.",
                        SIZE_TEXT(ledger->idle_bytes));
    else
        oom->reason = text_format("Live allocations fill the device. One moment does not show "
                                  "whether they are a leak or the job's working set.");
    return true;
}

/* The first that applies gives the cause. */
static const struct {
    enum cause cause;
    const char *name;
    bool (*applies)(struct oom_report *oom, const struct state *state);
} CAUSES[] = {
    {CAUSE_HOST_MEMORY, "host_memory", try_host_memory},
    {CAUSE_CAPACITY, "capacity", try_capacity},
    {CAUSE_LIMIT, "limit", try_limit},
    {CAUSE_IDLE_POOL, "idle_pool", try_idle_pool},
    {CAUSE_OUTSIDE_ALLOCATOR, "outside_allocator", try_outside_allocator},
    {CAUSE_UNKNOWN, "unknown", say_what_is_missing},
};

const char *cause_name(enum cause cause)
{
    size_t row = 0;
    while (CAUSES[row].cause != cause)
        row++;
    return CAUSES[row].name;
}

void oom_explain(struct oom_report *oom, const struct state *state)
{
    oom->site = site_of(&oom->process->frames, state, oom->event.stack);
    oom->site.bytes = oom->event.size_bytes;
    oom->site.blocks = 1;
    oom->ledger = ledger_at_oom(state, &oom->event);
    bool mostly_outside = oom->ledger.outside_bytes > oom->ledger.tensor_bytes;
    oom->live_sites = top_sites(
        oom, state, mostly_outside ? oom->ledger.outside_pool : oom->ledger.framework_pool);
    oom->sites = ARRAY_OF(struct site);
    oom->advice = ARRAY_OF(char *);
    size_t row = 0;
    while (!CAUSES[row].applies(oom, state))
        row++;
    oom->cause = CAUSES[row].cause;
    if (!oom->sites.count)
        array_append(&oom->sites, oom->live_sites.items, oom->live_sites.count);
}

void oom_free(struct oom_report *oom)
{
    array_free(&oom->live_sites);
    array_free(&oom->sites);
    array_free(&oom->last_events);
    names_free(&oom->advice);
    free(oom->reason);
}
