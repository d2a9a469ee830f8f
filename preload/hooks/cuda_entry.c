#include "hooks/cuda_entry.h"

#include "format/files.h"
#include "hooks/cuda_handlers.h"
#include "hooks/interpose.h"
#include "recorder/config.h"
#include "recorder/recorder.h"
#include "system/thread.h"

#include <string.h>

/* One ABI can have several originals in a process: the driver's export, what cuGetProcAddress
 * gives, its per-thread-stream twin, a framework's stub, another interposer. Each gets a thunk of
 * its own, since forwarding to the wrong one can change the call or never end. */
enum {
    THUNKS = 6
};

struct hook {
    const char *symbol;
    const char *name;
    int version;
    void *thunks[THUNKS];
    void *originals[THUNKS];
    void *linked;               /* the original of our export, */
    uint64_t linked_generation; /* as of this state of the loader */
};

#define HOOK_INDEX(symbol, ...) HOOK_##symbol,
enum {
    CUDA_FUNCTIONS(HOOK_INDEX) HOOK_COUNT
};

static struct hook hooks[HOOK_COUNT];

/* A call can pass several of our wrappers on its way down. Only the outermost records it. */
static THREAD_LOCAL bool inside_hook;

static void *linked_original(struct hook *hook)
{
    uint64_t generation = image_generation();
    if (__atomic_load_n(&hook->linked_generation, __ATOMIC_ACQUIRE) != generation) {
        __atomic_store_n(&hook->linked, image_next_symbol(hook->symbol), __ATOMIC_RELAXED);
        __atomic_store_n(&hook->linked_generation, generation, __ATOMIC_RELEASE);
    }
    return __atomic_load_n(&hook->linked, __ATOMIC_RELAXED);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): definitions. */
#define DEFINE_THUNK(symbol, index, parameters, arguments)                                   \
    static CUresult symbol##_thunk##index parameters                                         \
    {                                                                                        \
        void **original = &hooks[HOOK_##symbol].originals[index];                            \
        return symbol##_call(__atomic_load_n(original, __ATOMIC_RELAXED), UNPACK arguments); \
    }

#define DEFINE_HOOK(symbol, name, version, handler, parameters, arguments)              \
    static CUresult symbol##_call(symbol##_fn *real, UNPACK parameters)                 \
    {                                                                                   \
        if (!real)                                                                      \
            return CUDA_ERROR_NOT_INITIALIZED;                                          \
        if (HOOK_##symbol >= HOOK_cuGetProcAddress)                                     \
            return handler(real, UNPACK arguments);                                     \
        if (inside_hook)                                                                \
            return real arguments;                                                      \
        inside_hook = true;                                                             \
        CUresult result = handler(real, UNPACK arguments);                              \
        inside_hook = false;                                                            \
        return result;                                                                  \
    }                                                                                   \
    EXPORTED symbol##_fn symbol;                                                        \
    CUresult symbol parameters                                                          \
    {                                                                                   \
        return symbol##_call(linked_original(&hooks[HOOK_##symbol]), UNPACK arguments); \
    }                                                                                   \
    DEFINE_THUNK(symbol, 0, parameters, arguments)                                      \
    DEFINE_THUNK(symbol, 1, parameters, arguments)                                      \
    DEFINE_THUNK(symbol, 2, parameters, arguments)                                      \
    DEFINE_THUNK(symbol, 3, parameters, arguments)                                      \
    DEFINE_THUNK(symbol, 4, parameters, arguments)                                      \
    DEFINE_THUNK(symbol, 5, parameters, arguments)
/* NOLINTEND(bugprone-macro-parentheses) */

CUDA_FUNCTIONS(DEFINE_HOOK)

#define HOOK_ROW(exported, base, first_version, ...)                                        \
    {.symbol = #exported,                                                                   \
     .name = #base,                                                                         \
     .version = (first_version),                                                            \
     .thunks = {exported##_thunk0, exported##_thunk1, exported##_thunk2, exported##_thunk3, \
                exported##_thunk4, exported##_thunk5}},

static struct hook hooks[HOOK_COUNT] = {CUDA_FUNCTIONS(HOOK_ROW)};

static void *wrap(struct hook *hook, void *function)
{
    if (!hook || !function || image_is_ours(function) || config()->disabled)
        return function;
    for (int index = 0; index < THUNKS; index++) {
        void *holder = NULL;
        void **original = &hook->originals[index];
        __atomic_compare_exchange_n(original, &holder, function, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE);
        /* A driver that was unloaded and loaded again has left its old addresses behind. */
        struct image image;
        if (holder && holder != function && index == THUNKS - 1 && !image_at(holder, &image) &&
            __atomic_compare_exchange_n(original, &holder, function, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE))
            holder = NULL;
        if (!holder || holder == function)
            return hook->thunks[index];
    }
    recorder_trouble(TROUBLE_DRIVER, "%s has too many definitions here; some calls go unrecorded",
                     hook->symbol);
    return function;
}

static struct hook *hook_by_symbol(const char *symbol)
{
    if (!starts_with(symbol, "cu"))
        return NULL;
    for (size_t index = 0; index < HOOK_COUNT; index++)
        if (!strcmp(hooks[index].symbol, symbol))
            return &hooks[index];
    return NULL;
}

bool cuda_is_hooked(const char *symbol)
{
    return hook_by_symbol(symbol) != NULL;
}

void *cuda_wrap_symbol(const char *symbol, void *function)
{
    return wrap(hook_by_symbol(symbol), function);
}

/* NULL for a version from before the oldest row, whose ABI has 32-bit sizes. */
static struct hook *hook_by_name(const char *name, int version)
{
    struct hook *best = NULL;
    for (size_t index = 0; index < HOOK_COUNT; index++) {
        struct hook *hook = &hooks[index];
        if (hook->version <= version && (!best || hook->version > best->version) &&
            !strcmp(hook->name, name))
            best = hook;
    }
    return best;
}

/* `known` is what the driver gives for the newest version that we know, when a newer one was asked
 * for. If that is another function, it has an ABI that we do not know. */
static void swap_answer(const char *name, int version, void **function, void *known)
{
    struct hook *hook = hook_by_name(name, version);
    if (hook && *function && version > CUDA_NEWEST_KNOWN && known != *function) {
        recorder_trouble(TROUBLE_DRIVER,
                         "%s of CUDA %d.%d is new to this stormlog; not recording it", name,
                         version / 1000, version % 1000 / 10);
        return;
    }
    *function = wrap(hook, *function);
}

CUresult on_get_proc_address(cuGetProcAddress_fn *real, const char *name, void **function,
                             int version, cuuint64_t flags)
{
    CUresult result = real(name, function, version, flags);
    if (result != CUDA_SUCCESS || !name || !function)
        return result;
    void *known = NULL;
    if (version > CUDA_NEWEST_KNOWN && hook_by_name(name, version))
        real(name, &known, CUDA_NEWEST_KNOWN, flags);
    swap_answer(name, version, function, known);
    return result;
}

CUresult on_get_proc_address_v2(cuGetProcAddress_v2_fn *real, const char *name, void **function,
                                int version, cuuint64_t flags,
                                CUdriverProcAddressQueryResult *status)
{
    CUresult result = real(name, function, version, flags, status);
    if (result != CUDA_SUCCESS || !name || !function)
        return result;
    void *known = NULL;
    if (version > CUDA_NEWEST_KNOWN && hook_by_name(name, version))
        real(name, &known, CUDA_NEWEST_KNOWN, flags, NULL);
    swap_answer(name, version, function, known);
    return result;
}
