/* A compiled graph allocates many blocks for one line of Python. Where one call of it ends and
 * the next begins cannot be seen in them, so the start of each is an event. */
#pragma once

#include "recorder/recorder.h"

static inline void record_graph_call(uint32_t python_stack)
{
    if (python_stack)
        recorder_append(&(struct event){.kind = EVENT_GRAPH_CALL, .stack = python_stack});
}
