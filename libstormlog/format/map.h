/* The hash map. An item is a struct whose first member is its uint64_t key.
 *
 * Items lie packed in an array, so a large map costs its items plus 6 to 11 bytes each. Adding
 * or removing an item makes pointers to the others stale. */
#pragma once

#include "format/array.h"

struct map {
    struct array items;
    uint32_t *slots; /* an item's index plus one, or zero */
    size_t slot_count;
    unsigned shift; /* from a 64-bit hash to a slot */
};

#define MAP_OF(type) ((struct map){.items = ARRAY_OF(type)})
#define map_each(type, item, map) array_each (type, item, &(map)->items)

/* Fibonacci hashing, which spreads counters and aligned addresses more evenly than chance does. */
static inline size_t map_home(const struct map *map, uint64_t key)
{
    return (key ^ key >> 32) * 0x9e3779b97f4a7c15 >> map->shift;
}

/* Inline, since a replay does a dozen of these for each event. */
static inline void *map_find(const struct map *map, uint64_t key)
{
    if (!map->slots)
        return NULL;
    for (size_t slot = map_home(map, key); map->slots[slot];
         slot = (slot + 1) & (map->slot_count - 1)) {
        uint64_t *item = array_at(&map->items, map->slots[slot] - 1);
        if (*item == key)
            return item;
    }
    return NULL;
}

/* For a key that is not there. */
void *map_add(struct map *map, uint64_t key);

/* Returns the key's item, zeroed but for the key if it is new; NULL when out of memory. */
static inline void *map_obtain(struct map *map, uint64_t key)
{
    void *item = map_find(map, key);
    return item ? item : map_add(map, key);
}

/* Takes an item of this map. The last item moves into its place. */
void map_remove(struct map *map, void *item);

/* Removes the items that `keep` refuses. */
void map_filter(struct map *map, bool (*keep)(void *item, void *context), void *context);

void map_free(struct map *map);
