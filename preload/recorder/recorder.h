/* What hooks see of the recorder. It starts with the first allocation; until then the process has
 * no file and no thread of ours. Nothing here changes errno. */
#pragma once

#include "format/entry.h"
#include "format/event.h"
#include "recorder/message.h"

enum recorder_phase {
    RECORDER_IDLE,
    RECORDER_STARTING,
    RECORDER_ON,
    RECORDER_PARKED,
    RECORDER_OFF
};

extern uint32_t recorder_phase;

bool recorder_rouse(bool may_start, pool_id pool);

/* Before recording an allocation from this pool: starts the recorder if need be. */
static inline bool recorder_ready(pool_id pool)
{
    return __atomic_load_n(&recorder_phase, __ATOMIC_ACQUIRE) == RECORDER_ON ||
           recorder_rouse(true, pool);
}

/* Before recording anything else, which is not worth a recording of its own. */
static inline bool recorder_running(void)
{
    return __atomic_load_n(&recorder_phase, __ATOMIC_ACQUIRE) == RECORDER_ON ||
           recorder_rouse(false, 0);
}

/* Has this called each time that a recording has started, before the first allocation is added.
 * There is room for one such function. */
void recorder_call_at_start(void (*function)(void));

/* While it is running: how far the ring has been claimed, and the folder of the segments. */
uint64_t recorder_position(void);
const char *recorder_directory(void);

/* The time that an event of this thread would get now. */
uint64_t recorder_time_us(void);

/* Sets the event's time and thread. When this returns, the event outlives the process. */
void recorder_append(struct event *event);

/* Returns false if the entry was dropped. */
bool recorder_append_entry(const struct entry *entry);

/* These work before the recorder has started too, and pass to the recordings of forks. */
__attribute__((format(printf, 2, 3))) void recorder_fact(const char *key, const char *format, ...);
__attribute__((format(printf, 2, 3))) void recorder_trouble(enum trouble trouble,
                                                            const char *format, ...);

bool recorder_copy_fact(const char *key, char *value, size_t value_bytes);

/* Records the environment's facts again. */
void recorder_refresh_environment(void);
