#include "replay/sites.h"

#include "format/hash.h"
#include "store/memory.h"

static struct frame *innermost(struct frames *frames, struct frame *stack, enum language language,
                               enum frame_owner least_owner)
{
    for (struct frame *frame = stack; frame; frame = frame->parent)
        /* Resolving can only lower the owner, so most native frames need none. */
        if (frame->language == language && frame->owner >= least_owner &&
            frames_resolve(frames, frame)->owner >= least_owner)
            return frame;
    return NULL;
}

struct site site_of(struct frames *frames, const struct state *state, uint32_t stack_id)
{
    struct frame *stack = frames_find(frames, state, stack_id);
    bool has_python = innermost(frames, stack, LANGUAGE_PYTHON, FRAME_INTERNAL);
    enum language language = has_python ? LANGUAGE_PYTHON : LANGUAGE_NATIVE;
    struct frame *frame = innermost(frames, stack, language, FRAME_LIBRARY);
    return (struct site){
        .operation = stack && stack->language == LANGUAGE_OPERATION ? stack : NULL,
        .frame = frame ? frame : innermost(frames, stack, language, FRAME_INTERNAL),
        .user_frame = innermost(frames, stack, language, FRAME_USER),
        .stack = stack,
    };
}

struct group {
    uint64_t key;
    struct site site;
    uint64_t heaviest_bytes;
};

static uint64_t hash_place(uint64_t seed, const struct frame *frame)
{
    if (!frame)
        return seed;
    uint64_t position = frame->line ? frame->line : frame->offset;
    return hash_text(hash_text(hash_pair(seed, position), frame->file), frame->function);
}

static int compare_sites(const void *left_item, const void *right_item)
{
    const struct site *left = left_item;
    const struct site *right = right_item;
    int order = compare_numbers(right->bytes, left->bytes);
    if (order || !left->frame || !right->frame)
        return order ? order : !left->frame - !right->frame;
    order = strcmp(left->frame->file, right->frame->file);
    return order ? order : compare_numbers(left->frame->line, right->frame->line);
}

struct array sites_of_pool(struct frames *frames, const struct state *state, pool_id id,
                           enum moment moment)
{
    struct array sites = ARRAY_OF(struct site);
    const struct pool *pool = map_find(&state->pools, id);
    if (!pool)
        return sites;
    struct map groups = MAP_OF(struct group);
    map_each (struct owner, owner, &state->owners) {
        struct usage usage = moment == MOMENT_PEAK ? owner_at_peak(owner, pool) : owner->live;
        if (owner_pool(owner) != id || !usage.blocks)
            continue;
        struct site site = site_of(frames, state, owner_stack(owner));
        uint64_t key = hash_place(hash_place(0, site.frame), site.user_frame);
        struct group *group = must(map_obtain(&groups, hash_place(key, site.operation)));
        site.bytes = group->site.bytes + usage.bytes;
        site.blocks = group->site.blocks + usage.blocks;
        if (group->site.blocks && usage.bytes <= group->heaviest_bytes)
            site.stack = group->site.stack;
        group->heaviest_bytes = MAX_OF(group->heaviest_bytes, usage.bytes);
        group->site = site;
    }
    map_each (struct group, group, &groups)
        *(struct site *)must(array_push(&sites)) = group->site;
    map_free(&groups);
    array_sort(&sites, compare_sites);
    return sites;
}
