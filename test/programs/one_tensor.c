/* The smallest process that leaves a recording. */
#include "tensors.h"

int main(void)
{
    tensor_new(4096);
    return 0;
}
