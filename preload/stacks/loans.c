#include "stacks/loans.h"

#include "format/hash.h"
#include "format/hot.h"
#include "stacks/capture.h"

/* A set is searched whole. */
enum {
    SETS = 256,
    WAYS = 4
};

struct loan {
    uint64_t task;
    const void *lender; /* a thread, known by the address of its lent_stack */
    uint32_t stack;
    uint32_t lenders_own; /* what the lender had itself borrowed */
};

static struct loan loans[SETS][WAYS];
static uint32_t turns[SETS];

static struct loan *find_loan(uint64_t task)
{
    struct loan *set = loans[hash_pair(task, 0) % SETS];
    for (int way = 0; way < WAYS; way++)
        if (__atomic_load_n(&set[way].task, __ATOMIC_ACQUIRE) == task)
            return &set[way];
    return NULL;
}

void loan_make(uint64_t task)
{
    uint32_t stack = capture_python();
    if (!stack)
        return;
    struct loan *loan = find_loan(task);
    if (!loan) {
        size_t set = hash_pair(task, 0) % SETS;
        loan = &loans[set][__atomic_fetch_add(&turns[set], 1, __ATOMIC_RELAXED) % WAYS];
    } else if (loan->stack == stack) {
        return; /* a task in several parts: the first part's workers are reading it */
    }
    __atomic_store_n(&loan->task, 0, __ATOMIC_RELEASE);
    loan->lender = &lent_stack;
    loan->lenders_own = lent_stack;
    loan->stack = stack;
    __atomic_store_n(&loan->task, task, __ATOMIC_RELEASE);
}

HOT uint32_t loan_stack_for(uint64_t task, uint32_t fallback)
{
    const struct loan *loan = task ? find_loan(task) : NULL;
    if (!loan)
        return fallback;
    /* The lender's own frames lead to the call already. */
    return loan->lender == &lent_stack ? loan->lenders_own : loan->stack;
}
