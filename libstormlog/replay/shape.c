#include "replay/shape.h"

#include "format/files.h"
#include "format/hot.h"
#include "replay/categories.h"
#include "replay/replay.h"

struct learner {
    struct shape *shape;
    struct loop_finder *finder;
    uint64_t backward_depth;
    uint64_t first_pass_event;
    uint64_t rests;
    uint64_t events;
    uint64_t next_event;
    uint64_t next_survey_event;
};

static void note_allocation(struct habit *habit, const struct event *event, uint64_t number)
{
    if (!habit->allocations++) {
        habit->first_event = number;
        habit->first_bytes = event->size_bytes;
    }
    habit->last_event = number;
    habit->bytes += event->size_bytes;
    habit->largest_bytes = MAX_OF(habit->largest_bytes, event->size_bytes);
    habit->repeats += event->size_bytes == habit->first_bytes;
    habit->without_grad |= (event->flags & FLAG_NO_GRAD) != 0;
}

/* A survey reads every live block, so after the first few they are spaced by the events. */
static void rest(struct learner *learner, const struct state *state, bool after_pass)
{
    enum {
        EARLY_SURVEYS = 4,
        EVENTS_PER_BLOCK = 32
    };
    if (learner->rests++ >= EARLY_SURVEYS && state->totals.events < learner->next_survey_event)
        return;
    learner->next_survey_event =
        state->totals.events + EVENTS_PER_BLOCK * state->blocks[LAYER_TENSOR].items.count;
    categories_survey(learner->shape, state, after_pass ? SURVEY_AFTER_PASS : SURVEY_AT_REST);
}

static NEVER_INLINE void observe_other(struct learner *learner, const struct state *state,
                                       const struct event *event, struct frame *frame)
{
    struct shape *shape = learner->shape;
    uint64_t number = state->totals.events;
    loop_finder_on_other(learner->finder, event, frame, number);
    if (event->kind == EVENT_BACKWARD_BEGIN) {
        learner->backward_depth++;
        learner->first_pass_event = learner->first_pass_event ? learner->first_pass_event : number;
    } else if (event->kind == EVENT_BACKWARD_END && learner->backward_depth) {
        if (!--learner->backward_depth)
            rest(learner, state, true);
    } else if (event->kind == EVENT_GRAPH_CALL) {
        rest(learner, state, false);
    } else if (event->kind == EVENT_SHUTDOWN) {
        categories_survey(shape, state, SURVEY_AT_REST);
    } else if (event->kind == EVENT_OOM) {
        categories_survey(shape, state, SURVEY_AT_FAILURE);
    }
}

static void observe(void *context, const struct state *state, const struct event *event)
{
    struct learner *learner = context;
    struct shape *shape = learner->shape;
    uint64_t number = state->totals.events;
    if (number != learner->next_event)
        shape->is_partial = true;
    learner->next_event = number + 1;
    learner->events++;
    struct touch touch;
    touch_of(&touch, shape->frames, state, event);
    if (touch.sign > 0) {
        shape->last_allocation_event = number;
        if (touch.frame)
            note_allocation(habit_obtain(&shape->habits, touch.frame), event, number);
        loop_finder_on_allocation(learner->finder, event, touch.frame, number);
    } else if (!touch.sign) {
        observe_other(learner, state, event, touch.frame);
    } else if (touch.frame) {
        struct habit *habit = habit_obtain(&shape->habits, touch.frame);
        habit->frees++;
        if (learner->backward_depth)
            habit->freed_in_backward++;
        loop_finder_on_free(learner->finder, event, touch.frame);
    }
}

void shape_learn(struct shape *shape, struct process *process, struct frames *frames,
                 uint64_t until_us, bool ooms_only)
{
    *shape = (struct shape){frames, .habits = ARRAY_OF(struct habit)};
    categories_init(shape);
    struct learner learner = {shape, loop_finder_start(frames)};
    struct state state;
    struct coverage coverage;
    struct replay_plan plan = {until_us, ooms_only, &learner, observe, .is_bare = true};
    replay_process(process, &plan, &state, &coverage);
    categories_survey(shape, &state, SURVEY_AT_FAILURE);
    categories_settle(shape, learner.first_pass_event);
    shape->loop = loop_finder_finish(learner.finder, &shape->habits, learner.events);
    names_free(&coverage.notes);
    state_free(&state);
}

void shape_free(struct shape *shape)
{
    array_free(&shape->habits);
    categories_free(shape);
}
