#include "replay/tracker.h"

#include "format/hot.h"
#include "format/size.h"
#include "replay/traits.h"

void tracker_init(struct tracker *tracker, struct shape *shape)
{
    *tracker = (struct tracker){.shape = shape};
}

void tracker_jump(struct tracker *tracker, uint64_t event_number)
{
    uint64_t missing_events = less(event_number, tracker->next_event);
    uint64_t events_per_step = tracker->shape->loop.events_per_step;
    tracker->jumped = true;
    tracker->resumed_event = event_number;
    tracker->position.step += events_per_step ? missing_events / events_per_step : 0;
    tracker->backward_depth = 0;
    tracker->label_count = 0;
    tracker->position.label = NULL;
}

static void follow_labels(struct tracker *tracker, const struct event *event)
{
    const struct frame *frame = tracker->touch.frame;
    if (event->kind == EVENT_PHASE_END) {
        tracker->label_count -= tracker->label_count > 0;
    } else if (tracker->label_count++ < MOST_NESTED_LABELS) {
        tracker->labels[tracker->label_count - 1] = frame ? frame->function : NULL;
    }
    size_t count = MIN_OF(tracker->label_count, MOST_NESTED_LABELS);
    tracker->position.label = count ? tracker->labels[count - 1] : NULL;
}

static bool turns(enum beat beat, const struct frame *line, const struct tracker *tracker,
                  bool enters)
{
    const struct touch *touch = &tracker->touch;
    if (beat != BEAT_REPEAT)
        return beat == BEAT_LINE && enters;
    return touch->sign > 0 && touch->frame == line &&
           touch->block.size_bytes == habit_of(&tracker->shape->habits, line)->first_bytes;
}

/* `roles` are the event's, and `entered` those that its thread did not have just before. */
static ALWAYS_INLINE bool follow_closer(struct tracker *tracker, const struct event *event,
                                        unsigned roles, unsigned entered)
{
    const struct loop *loop = &tracker->shape->loop;
    bool is_pass = event->kind == EVENT_BACKWARD_BEGIN;
    bool closes = loop->beat == BEAT_OPTIMIZER
                      ? entered & ROLE_CLOSES
                      : roles & ROLE_CLOSES && (is_pass || event->kind == EVENT_GRAPH_CALL);
    bool is_between = tracker->is_closed || !tracker->position.step;
    bool opens =
        roles & ROLE_OPENS && !tracker->backward_depth && !(event->flags & FLAG_LENT_STACK);
    bool begins = is_between && (closes || opens || (is_pass && loop->beat == BEAT_OPTIMIZER));
    if (begins) {
        tracker->is_closed = false;
        tracker->closes = 0;
    }
    if (closes && ++tracker->closes >= loop->passes_per_step)
        tracker->is_closed = true;
    return begins;
}

static ALWAYS_INLINE bool follow_work(struct tracker *tracker, const struct event *event)
{
    const struct loop *loop = &tracker->shape->loop;
    const struct frame *frame = tracker->touch.frame;
    if (!frame || !frame->place || frame->traits & TRAITS_OF_BUILDING)
        return false;
    unsigned roles = habit_of(&tracker->shape->habits, frame)->roles;
    unsigned entered = 0;
    if (!(event->flags & FLAG_LENT_STACK)) {
        uint8_t *previous = &tracker->roles[event->thread % THREAD_SLOTS];
        entered = roles & ~*previous;
        *previous = roles;
    }
    tracker->last_loop_turns =
        loop->last_frame && tracker->next_event - 1 > loop->last_since_event &&
        turns(loop->last_beat, loop->last_frame, tracker, entered & ROLE_IN_LAST_LOOP);
    if (beat_has_closer(loop->beat))
        return follow_closer(tracker, event, roles, entered);
    return turns(loop->beat, loop->frame, tracker, entered & ROLE_IN_LOOP);
}

static enum phase phase_of(const struct tracker *tracker, const struct event *event)
{
    const struct loop *loop = &tracker->shape->loop;
    const struct frame *frame = tracker->touch.frame;
    enum phase previous = tracker->position.phase;
    if (tracker->backward_depth || (frame && frame->traits & TRAIT_BACKWARD))
        return PHASE_BACKWARD;
    if (!frame)
        return previous;
    if (frame->traits & TRAITS_OF_BUILDING)
        return PHASE_SETUP;
    if (frame->traits & TRAIT_OPTIMIZER)
        return PHASE_OPTIMIZER;
    bool in_module = frame->traits & TRAIT_MODULE;
    if (!tracker->position.step)
        return in_module ? PHASE_FORWARD : previous;
    /* Clipping and unscaling the gradients count as part of the update. */
    if (!in_module && event->flags & FLAG_NO_GRAD &&
        (previous == PHASE_BACKWARD || previous == PHASE_OPTIMIZER))
        return PHASE_OPTIMIZER;
    bool in_graph =
        loop->beat == BEAT_GRAPH_CALL && frame_is_under(frame, caller_of_graph(loop->frame));
    return tracker->is_closed && loop->trains && !in_graph ? PHASE_EVALUATION : PHASE_FORWARD;
}

static void begin_step(struct tracker *tracker, const struct event *event)
{
    tracker->position.step++;
    tracker->position.phase = PHASE_FORWARD;
    tracker->step_start_us = event->time_us;
}

bool tracker_follow_request(struct tracker *tracker, const struct event *event)
{
    bool begins = follow_work(tracker, event);
    if (begins)
        begin_step(tracker, event);
    tracker->position.phase = phase_of(tracker, event);
    return begins;
}

bool tracker_follow_other(struct tracker *tracker, const struct event *event)
{
    bool is_pass = event->kind == EVENT_BACKWARD_BEGIN;
    bool begins = event->kind == EVENT_STEP;
    if (event->kind == EVENT_GRAPH_CALL || (is_pass && !tracker->backward_depth))
        begins = follow_work(tracker, event);
    if (begins)
        begin_step(tracker, event);
    if (is_pass) {
        tracker->backward_depth++;
        tracker->position.phase = PHASE_BACKWARD;
    } else if (event->kind == EVENT_BACKWARD_END) {
        tracker->backward_depth -= tracker->backward_depth > 0;
    } else if (event->kind == EVENT_PHASE_BEGIN || event->kind == EVENT_PHASE_END) {
        follow_labels(tracker, event);
    }
    return begins;
}

const char *phase_name(enum phase phase)
{
    static const char *const NAMES[] = {"setup", "forward", "backward", "optimizer", "evaluation"};
    return NAMES[phase];
}
