/* Makes a long recording quickly, with no framework.
 *
 * usage: generate EVENTS LIVE_BLOCKS WILD
 *
 * Each step allocates that many blocks and frees them. If WILD is 1, their sizes are random, so
 * that they fill the disk, and the run ends in an OOM. */
#include "../test/programs/tensors.h"

#include <stdlib.h>

int main(int count, char **arguments)
{
    if (count != 4)
        return 2;
    long events = atol(arguments[1]);
    long block_count = atol(arguments[2]);
    int is_wild = atoi(arguments[3]);
    void **blocks = calloc(block_count, sizeof *blocks);
    if (!blocks)
        return 1;
    for (long done = 0; done < events; done += 2 * block_count) {
        for (long index = 0; index < block_count; index++)
            blocks[index] = tensor_new(is_wild ? random() % (1 << 20) + 1 : 512 << index % 12);
        for (long index = block_count; index-- > 0;)
            tensor_free(blocks[index]);
    }
    free(blocks);
    if (is_wild)
        tensor_fail(1 << 20);
    return is_wild;
}
