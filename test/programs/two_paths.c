/* Two ways to one allocation, through frames of the same size. */
#include "tensors.h"

static volatile int calls;

static __attribute__((noinline)) void by_the_left(void)
{
    tensor_new(1);
    calls++;
}

static __attribute__((noinline)) void by_the_right(void)
{
    tensor_new(2);
    calls--;
}

void allocate_by(int side);
void allocate_by(int side)
{
    (side ? by_the_right : by_the_left)();
    calls++;
}
