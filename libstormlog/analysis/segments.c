#include "analysis/segments.h"

struct maker {
    uint64_t address;
    struct frame *frame;
};

/* The segment that has just been reserved, whose block is still to come. */
struct pending {
    uint64_t address;
    uint32_t thread;
};

static void start(void *self, struct watch *watch)
{
    (void)self;
    watch->segment_makers = MAP_OF(struct maker);
}

static void on_event(void *self, struct watch *watch, const struct state *state,
                     const struct event *event)
{
    struct pending *pending = self;
    (void)state;
    if (event->kind == EVENT_ALLOC && pending->address && pending->thread == event->thread) {
        struct maker *maker = must(map_obtain(&watch->segment_makers, pending->address));
        maker->frame = watch->tracker->touch.frame;
        pending->address = 0;
    } else if (event->kind == EVENT_POOL_SEGMENT_ALLOC) {
        *pending = (struct pending){event->address, event->thread};
    } else if (event->kind == EVENT_POOL_SEGMENT_FREE) {
        struct maker *maker = map_find(&watch->segment_makers, event->address);
        if (maker)
            map_remove(&watch->segment_makers, maker);
    }
}

static void finish(void *self, struct watch *watch, const struct state *state)
{
    (void)self, (void)state;
    map_free(&watch->segment_makers);
}

const struct detector SEGMENTS_DETECTOR = {
    sizeof(struct pending), SEES_ALLOCATIONS | SEES_THE_REST, start, .on_event = on_event,
    .finish = finish,
};

/* The first segment that ends after the address. */
static size_t index_at(const struct array *uses, uint64_t address)
{
    size_t low = 0;
    for (size_t high = uses->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct pool_segment *segment = array_at(uses, middle);
        if (segment->address + segment->size_bytes <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* A block can span several mapped ranges of an expandable segment. */
static void add_tenant(struct array *uses, const struct block *block, struct frame *frame)
{
    uint64_t end = block->address + block->size_bytes;
    for (size_t index = index_at(uses, block->address); index < uses->count; index++) {
        struct segment_use *use = array_at(uses, index);
        const struct pool_segment *segment = &use->segment;
        if (segment->address >= end)
            break;
        uint64_t bytes = MIN_OF(end, segment->address + segment->size_bytes) -
                         MAX_OF(block->address, segment->address);
        use->used_bytes = MIN_OF(use->used_bytes + bytes, segment->size_bytes);
        use->tenants++;
        if (bytes > use->largest_tenant_bytes) {
            use->largest_tenant = frame;
            use->largest_tenant_bytes = bytes;
        }
    }
}

struct array segment_uses(const struct watch *watch, const struct state *state,
                          const struct pool *pool)
{
    struct array uses = ARRAY_OF(struct segment_use);
    array_each (const struct pool_segment, segment, &pool->segments) {
        const struct maker *maker = map_find(&watch->segment_makers, segment->address);
        *(struct segment_use *)must(array_push(&uses)) =
            (struct segment_use){*segment, .maker = maker ? maker->frame : NULL};
    }
    map_each (const struct block, block, &state->blocks[LAYER_TENSOR])
        if (uses.count && block->pool == pool->id)
            add_tenant(&uses, block, frames_find(&watch->process->frames, state, block->stack));
    return uses;
}
