#include "format/map.h"

#include <stdlib.h>
#include <string.h>

static uint64_t key_of(const struct map *map, uint32_t slot_value)
{
    return *(const uint64_t *)array_at(&map->items, slot_value - 1);
}

/* A collision costs a mispredicted branch, so a map is kept sparse while that costs little. */
static bool is_crowded(const struct map *map)
{
    enum {
        MOST_SPARSE_SLOTS = 1 << 15
    };
    if (map->slot_count < MOST_SPARSE_SLOTS)
        return map->items.count * 8 >= map->slot_count;
    return map->items.count * 4 >= map->slot_count * 3;
}

/* The slot that holds the key, or the empty one where it belongs. */
static inline size_t probe(const struct map *map, uint64_t key)
{
    size_t slot = map_home(map, key);
    while (map->slots[slot] && key_of(map, map->slots[slot]) != key)
        slot = (slot + 1) & (map->slot_count - 1);
    return slot;
}

static bool grow(struct map *map)
{
    size_t slot_count = map->slot_count ? map->slot_count * 2 : 16;
    uint32_t *slots = slot_count <= UINT32_MAX ? calloc(slot_count, sizeof *slots) : NULL;
    if (!slots) {
        map->items.failed = true;
        return false;
    }
    free(map->slots);
    map->slots = slots;
    map->slot_count = slot_count;
    map->shift = 64 - __builtin_ctzl(slot_count);
    for (uint32_t value = 1; value <= map->items.count; value++)
        slots[probe(map, key_of(map, value))] = value;
    return true;
}

void *map_add(struct map *map, uint64_t key)
{
    if (is_crowded(map) && !grow(map))
        return NULL;
    size_t slot = probe(map, key);
    uint64_t *item = array_push(&map->items);
    if (!item)
        return NULL;
    *item = key;
    map->slots[slot] = map->items.count;
    return item;
}

/* Pulls later keys of the probe run back, so that no tombstones are needed. */
static void close_hole(struct map *map, size_t hole)
{
    size_t mask = map->slot_count - 1;
    for (size_t slot = (hole + 1) & mask; map->slots[slot]; slot = (slot + 1) & mask) {
        size_t home = map_home(map, key_of(map, map->slots[slot]));
        if (((slot - home) & mask) >= ((slot - hole) & mask)) {
            map->slots[hole] = map->slots[slot];
            hole = slot;
        }
    }
    map->slots[hole] = 0;
}

void map_remove(struct map *map, void *item)
{
    size_t slot = probe(map, *(uint64_t *)item);
    uint32_t value = map->slots[slot];
    close_hole(map, slot);
    uint32_t last = map->items.count;
    if (value != last) {
        map->slots[probe(map, key_of(map, last))] = value;
        memcpy(item, array_at(&map->items, last - 1), map->items.item_bytes);
    }
    map->items.count--;
}

void map_filter(struct map *map, bool (*keep)(void *item, void *context), void *context)
{
    for (size_t index = map->items.count; index-- > 0;) {
        void *item = array_at(&map->items, index);
        if (!keep(item, context))
            map_remove(map, item);
    }
}

void map_free(struct map *map)
{
    array_free(&map->items);
    free(map->slots);
    map->slots = NULL;
    map->slot_count = 0;
}
