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
};

#define MAP_OF(type) ((struct map){.items = ARRAY_OF(type)})
#define map_each(type, item, map) array_each (type, item, &(map)->items)

void *map_find(const struct map *map, uint64_t key);

/* Returns the key's item, zeroed but for the key if it is new; NULL when out of memory. */
void *map_obtain(struct map *map, uint64_t key);

/* Takes an item of this map. The last item moves into its place. */
void map_remove(struct map *map, void *item);

/* Removes the items that `keep` refuses. */
void map_filter(struct map *map, bool (*keep)(void *item, void *context), void *context);

void map_free(struct map *map);
