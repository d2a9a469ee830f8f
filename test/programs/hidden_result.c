/* Calls a stand-in for Engine::execute_with_graph_task, which returns through a hidden pointer,
 * and prints what came back. With AS_LIBRARY, it is the stand-in. */
#include "abi/torch_abi.h"

#include <stdio.h>

struct result {
    long arguments[4];
};

struct result execute(long engine, const long *task, long root,
                      long inputs) __asm__(TORCH_EXECUTE_TASK_SHARED);

#ifdef AS_LIBRARY
struct result execute(long engine, const long *task, long root, long inputs)
{
    return (struct result){{engine, *task, root, inputs}};
}
#else
int main(void)
{
    const long task = 2;
    struct result result = execute(1, &task, 3, 4);
    for (int index = 0; index < 4; index++)
        printf("%ld\n", result.arguments[index]);
    return 0;
}
#endif
