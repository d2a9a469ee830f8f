#include "replay/touch.h"

static const struct block *freed_block(const struct state *state, const struct event *event)
{
    enum layer layer = event->kind == EVENT_DRIVER_FREE ? LAYER_DRIVER : LAYER_TENSOR;
    const struct block *block = map_find(&state->blocks[layer], event->address);
    return block && !block->waiting ? block : NULL;
}

void touch_of(struct touch *touch, struct frames *frames, const struct state *state,
              const struct event *event)
{
    const struct block *freed;
    uint32_t stack = event->stack;
    touch->sign = 0;
    switch (event->kind) {
    case EVENT_ALLOC:
    case EVENT_DRIVER_ALLOC:
    case EVENT_HANDLE_CREATE:
        touch->sign = 1;
        touch->block = block_made_by(event);
        break;
    case EVENT_FREE:
    case EVENT_FREE_REQUESTED:
    case EVENT_DRIVER_FREE:
        freed = freed_block(state, event);
        if (freed) {
            touch->sign = -1;
            touch->block = *freed;
            stack = freed->stack;
        }
        break;
    default:
        break;
    }
    if (touch->sign && pool_memory(touch->block.pool) == MEMORY_BACKING)
        touch->sign = 0;
    touch->frame = stack ? frames_find(frames, state, stack) : NULL;
}
