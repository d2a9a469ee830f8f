/* Gives backward-pass allocations the line that called backward().
 *
 * They are made on autograd's own threads, which have no Python frames. Several threads can be in
 * backward() at once, so each caller's stack is kept under its graph task, and a thread borrows it
 * whenever it evaluates a node of that task. */
#include "format/hash.h"
#include "hooks/interpose.h"
#include "hooks/torch_abi.h"
#include "hooks/trampoline.h"
#include "recorder/recorder.h"
#include "stacks/capture.h"

/* A set is searched whole, and its oldest loan makes way. An exception can end backward() behind
 * our back, so nothing depends on loans being returned. */
enum {
    SETS = 64,
    WAYS = 4
};

struct loan {
    const void *task;
    const void *lender; /* a thread, known by the address of its lent_stack */
    uint32_t stack;
    uint32_t lenders_own; /* what the lender had itself borrowed */
};

static struct loan loans[SETS][WAYS];
static uint32_t turns[SETS];

static struct loan *find_loan(const void *task)
{
    struct loan *set = loans[hash_pair((uintptr_t)task, 0) % SETS];
    for (int way = 0; way < WAYS; way++)
        if (__atomic_load_n(&set[way].task, __ATOMIC_ACQUIRE) == task)
            return &set[way];
    return NULL;
}

static void lend(const void *task)
{
    struct loan *loan = find_loan(task);
    if (!loan) {
        size_t set = hash_pair((uintptr_t)task, 0) % SETS;
        loan = &loans[set][__atomic_fetch_add(&turns[set], 1, __ATOMIC_RELAXED) % WAYS];
    }
    __atomic_store_n(&loan->task, NULL, __ATOMIC_RELEASE);
    loan->lender = &lent_stack;
    loan->lenders_own = lent_stack;
    loan->stack = capture_python();
    __atomic_store_n(&loan->task, task, __ATOMIC_RELEASE);
}

/* Engine::execute_with_graph_task returns a C++ object through a hidden pointer, which C cannot
 * pass on, so its wrappers are trampolines. On x86-64 that pointer comes before the engine. */
#if defined(__x86_64__)
enum {
    TASK_ARGUMENT = 2
};
#else
enum {
    TASK_ARGUMENT = 1
};
#endif

static void *route_execute(void *const *arguments, void **original, const char *name)
{
    void *const *task = arguments[TASK_ARGUMENT]; /* a shared_ptr, whose first word is the task */
    if (recorder_running())
        lend(*task);
    return original_of(original, name);
}

TRAMPOLINE(TORCH_EXECUTE_TASK_SHARED, route_execute_shared)
{
    static void *original;
    return route_execute(arguments, &original, TORCH_EXECUTE_TASK_SHARED);
}

TRAMPOLINE(TORCH_EXECUTE_TASK_INTRUSIVE, route_execute_intrusive)
{
    static void *original;
    return route_execute(arguments, &original, TORCH_EXECUTE_TASK_INTRUSIVE);
}

static uint32_t stack_for(const void *task)
{
    const struct loan *loan = find_loan(task);
    if (!loan)
        return 0;
    /* CPU nodes run on the caller itself, whose own frames lead to backward() already. */
    return loan->lender == &lent_stack ? loan->lenders_own : loan->stack;
}

EXPORTED void wrap_evaluate(void *engine, void *const *task, void *node, void *inputs,
                            void *queue) __asm__(TORCH_EVALUATE_FUNCTION);
void wrap_evaluate(void *engine, void *const *task, void *node, void *inputs, void *queue)
{
    /* The loan outlasts the call: the task's final callbacks run after its last node. */
    lent_stack = stack_for(*task);
    ORIGINAL(wrap_evaluate, TORCH_EVALUATE_FUNCTION)(engine, task, node, inputs, queue);
    lent_stack = stack_for(*task); /* a node can run a backward pass of its own */
}
