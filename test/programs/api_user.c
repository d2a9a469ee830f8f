/* Uses include/stormlog.h as a C or C++ program would, and prints what it is told. */
#include <stdio.h>
#include <stormlog.h>

#ifdef __cplusplus
extern "C" {
#endif
#include "tensors.h"
#ifdef __cplusplus
}
#endif

static void print_usage(const char *device)
{
    struct stormlog_usage usage;
    const char *trouble = stormlog_read_usage(device, &usage);
    if (trouble)
        printf("%s\n", trouble);
    else
        printf("%s %s %lu %lu\n", usage.allocator, usage.device, (unsigned long)usage.live_bytes,
               (unsigned long)usage.peak_bytes);
}

static void print_profile(void)
{
    struct stormlog_profile profile;
    void *before = tensor_new(7);
    uint64_t handle = stormlog_profile_begin("measured");
    tensor_free(tensor_new(500));
    tensor_free(before);
    tensor_new(30);
    const char *trouble = stormlog_profile_end(handle, "measured", "cpu", &profile);
    if (trouble)
        printf("%s\n", trouble);
    else
        printf("%lu %lu %lu %lu %lu\n", (unsigned long)profile.start_bytes,
               (unsigned long)profile.peak_bytes, (unsigned long)profile.end_bytes,
               (unsigned long)profile.retained_bytes, (unsigned long)profile.allocations);
}

int main(void)
{
    errno = EPIPE;
    stormlog_mark("before anything");
    stormlog_phase_begin("load");
    if (errno != EPIPE || dlerror())
        return 1;
    print_usage(NULL);
    tensor_new(100);
    tensor_free(tensor_new(1000));
    stormlog_phase_end("load");
    stormlog_step();
    print_usage(NULL);
    print_usage("cuda:0");
    print_usage("gpu");
    print_profile();
    stormlog_mark(NULL);
    return 0;
}
