#include "hooks/cupti_api.h"

#ifdef WITH_CUPTI

#include "format/files.h"
#include "hooks/gpu_call.h"

#include <dlfcn.h>
#include <stdlib.h>

enum {
    OLDEST_MAJOR = 11
};

struct cupti_api cupti;

static void *open_library(const char *path)
{
    return path[0] ? dlopen(path, RTLD_LAZY | RTLD_LOCAL) : NULL;
}

static struct path path_of_loaded(const char *library, const char *symbol)
{
    struct image image;
    bool loaded = image_at(image_symbol_in(library, symbol), &image);
    return path_format("%s", loaded ? image.path : "");
}

static void *open_major(int major)
{
    struct path runtime = path_of_loaded("libcudart", "cudaMalloc");
    struct path runtime_folder = runtime.text[0] ? path_parent(runtime.text) : runtime;
    const struct {
        const char *root;
        const char *folder;
    } PLACES[] = {
        {runtime_folder.text, "."},
        {runtime_folder.text, "../../cuda_cupti/lib"}, /* wheels before CUDA 13 */
        {getenv("CUDA_HOME"), "lib64"},
        {getenv("CUDA_HOME"), "extras/CUPTI/lib64"},
        {"/usr/local/cuda", "lib64"},
        {"/usr/local/cuda", "extras/CUPTI/lib64"},
    };
    void *handle = open_library(path_format("libcupti.so.%d", major).text);
    for (size_t index = 0; !handle && index < COUNT_OF(PLACES); index++)
        if (PLACES[index].root && PLACES[index].root[0])
            handle = open_library(
                path_format("%s/%s/libcupti.so.%d", PLACES[index].root, PLACES[index].folder, major)
                    .text);
    return handle;
}

/* A CUPTI of a later major version than the driver's does not work with it. */
static void *open_for_driver(void)
{
    int version = CUDA_VERSION;
    (void)ASK_LIBRARY("libcuda.so", cuDriverGetVersion, (int *), &version);
    void *handle = NULL;
    for (int major = version / 1000; !handle && major >= OLDEST_MAJOR; major--)
        handle = open_major(major);
    return handle ? handle : open_library("libcupti.so");
}

const char *cupti_open(void)
{
    /* Opening the job's own again keeps it loaded. */
    void *handle = open_library(path_of_loaded("libcupti", "cuptiGetVersion").text);
    struct link_map *library;
    if (!handle)
        handle = open_for_driver();
    if (!handle || dlinfo(handle, RTLD_DI_LINKMAP, &library) != 0)
        return "no libcupti was found (put its folder in LD_LIBRARY_PATH)";
    bool complete = true;
#define FIND(name) \
    complete &= (cupti.name = image_symbol_in(path_name(library->l_name), #name)) != NULL;
    CUPTI_CALLS(FIND)
    uint32_t version;
    if (!complete || cupti.cuptiGetVersion(&version) != CUPTI_SUCCESS || version < OLDEST_CUPTI)
        return "this libcupti is from before CUDA 11.6";
    return NULL;
}

#endif
