#include "stacks/capture.h"

#include "recorder/config.h"
#include "stacks/intern.h"
#include "stacks/python_stack.h"

THREAD_LOCAL uint32_t lent_stack;

static enum stack_mode mode(void)
{
    static int known = -1;
    int seen = __atomic_load_n(&known, __ATOMIC_RELAXED);
    if (seen < 0) {
        seen = config()->stacks;
        __atomic_store_n(&known, seen, __ATOMIC_RELAXED);
    }
    return seen;
}

uint32_t capture_python(void)
{
    /* Attached even with no stacks wanted, to learn how the interpreter ends. */
    if (!python_is_attached() || mode() == STACKS_NONE)
        return 0;
    return python_stack_capture(lent_stack ? intern_if_usable(lent_stack) : 0);
}

static void set_python_stack(struct event *event)
{
    event->stack = capture_python();
    if (lent_stack)
        event->flags |= FLAG_LENT_STACK;
}

static __attribute__((noinline)) void add_native_frames(struct event *event)
{
    struct native_stack native;
    native_stack_take(&native);
    event->stack = native_stack_intern(&native, event->stack);
}

void capture_for(struct event *event)
{
    set_python_stack(event);
    if (mode() == STACKS_NATIVE ||
        (!event->stack && mode() == STACKS_PYTHON && !python_is_attached()))
        add_native_frames(event);
}

void capture_with_native(struct event *event, const struct native_stack *native)
{
    set_python_stack(event);
    if (mode() != STACKS_NONE)
        event->stack = native_stack_intern(native, event->stack);
}
