#include "replay/shape.h"

#include "format/files.h"
#include "replay/categories.h"
#include "replay/replay.h"

struct learner {
    struct shape *shape;
    struct loop_finder *finder;
    uint64_t backward_depth;
    uint64_t first_pass_event;
    uint64_t rests;
    uint64_t next_event;
    uint64_t next_survey_event;
};

static void note_allocation(struct habit *habit, const struct block *block, uint64_t event)
{
    if (!habit->allocations++) {
        habit->first_event = event;
        habit->first_bytes = block->size_bytes;
    }
    habit->last_event = event;
    habit->bytes += block->size_bytes;
    habit->largest_bytes = MAX_OF(habit->largest_bytes, block->size_bytes);
    habit->repeats += block->size_bytes == habit->first_bytes;
    habit->without_grad |= (block->flags & FLAG_NO_GRAD) != 0;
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

static void observe(void *context, const struct state *state, const struct event *event)
{
    struct learner *learner = context;
    struct shape *shape = learner->shape;
    uint64_t number = state->totals.events;
    shape->is_partial |= number != learner->next_event;
    learner->next_event = number + 1;
    struct touch touch;
    touch_of(&touch, shape->frames, state, event);
    loop_finder_observe(learner->finder, state, event, &touch);
    struct habit *habit = touch.frame ? habit_obtain(&shape->habits, touch.frame) : NULL;
    if (touch.sign > 0) {
        shape->last_allocation_event = number;
        if (habit)
            note_allocation(habit, &touch.block, number);
    } else if (touch.sign < 0 && habit) {
        habit->frees++;
        habit->freed_in_backward += learner->backward_depth > 0;
    } else if (event->kind == EVENT_BACKWARD_BEGIN) {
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

void shape_learn(struct shape *shape, struct process *process, struct frames *frames,
                 uint64_t until_us, bool ooms_only)
{
    *shape = (struct shape){frames, .habits = ARRAY_OF(struct habit)};
    categories_init(shape);
    struct learner learner = {shape, loop_finder_start(frames)};
    struct state state;
    struct coverage coverage;
    replay_process(process, &(struct replay_plan){until_us, ooms_only, &learner, observe}, &state,
                   &coverage);
    categories_survey(shape, &state, SURVEY_AT_FAILURE);
    categories_settle(shape, learner.first_pass_event);
    shape->loop = loop_finder_finish(learner.finder, &shape->habits);
    names_free(&coverage.notes);
    state_free(&state);
}

void shape_free(struct shape *shape)
{
    array_free(&shape->habits);
    categories_free(shape);
}
