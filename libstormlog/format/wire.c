#include "format/wire.h"

#include <string.h>

/* Packs the low seven bits of each byte. */
static uint64_t pack(uint64_t word)
{
    word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
    word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
    return (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
}

static struct varint read_near_the_end(const uint8_t *bytes, size_t size_bytes)
{
    uint64_t value = 0;
    for (size_t count = 0; count < size_bytes; count++) {
        value |= (uint64_t)(bytes[count] & 0x7f) << 7 * count;
        if (bytes[count] < 0x80)
            return (struct varint){value, count + 1};
    }
    return (struct varint){0};
}

struct varint varint_read(const uint8_t *bytes, size_t size_bytes)
{
    if (size_bytes < VARINT_MAX_BYTES)
        return read_near_the_end(bytes, size_bytes);
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    uint64_t ends = ~word & 0x8080808080808080;
    if (ends)
        return (struct varint){pack(word & (ends ^ (ends - 1))), __builtin_ctzl(ends) / 8 + 1};
    uint64_t ninth = bytes[8];
    uint64_t has_tenth = ninth >> 7;
    uint64_t tenth = bytes[9] * has_tenth;
    if (tenth >= 0x80)
        return (struct varint){0};
    return (struct varint){pack(word) | (ninth & 0x7f) << 56 | tenth << 63, 9 + has_tenth};
}
