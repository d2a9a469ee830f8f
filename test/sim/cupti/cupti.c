/* A stand-in for libcupti, written against NVIDIA's headers. It takes one subscriber, and keeps
 * records until their buffer is full or flushed.
 *
 * SIMCUPTI=taken has a tool outside the process hold it, =broken has it refuse to trace, and
 * =stuck has a flush never return once there are records. */
#include "feed.h"

#include <cupti_version.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUpti_CallbackFunc subscriber;
static bool callback_enabled[CUPTI_CBID_RESOURCE_SIZE];
static bool kind_enabled[CUPTI_ACTIVITY_KIND_COUNT];
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static uint8_t *buffer;
static size_t buffer_bytes;
static size_t used_bytes;

static bool is(const char *mode)
{
    const char *given = getenv("SIMCUPTI");
    return given && !strcmp(given, mode);
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version = CUPTI_API_VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
    *text = result == CUPTI_ERROR_NOT_COMPATIBLE ? "CUPTI_ERROR_NOT_COMPATIBLE" : NULL;
    return *text ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *device)
{
    *device = 0;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc callback, void *data)
{
    if (subscriber || is("taken"))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    subscriber = callback;
    *handle = (CUpti_SubscriberHandle)&subscriber;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle)
{
    subscriber = NULL;
    memset(callback_enabled, 0, sizeof callback_enabled);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    if (domain != CUPTI_CB_DOMAIN_RESOURCE || id >= CUPTI_CBID_RESOURCE_SIZE)
        return CUPTI_ERROR_INVALID_PARAMETER;
    callback_enabled[id] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc on_request,
                                           CUpti_BuffersCallbackCompleteFunc on_completion)
{
    request = on_request;
    complete = on_completion;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    kind_enabled[kind] = !is("broken");
    return kind_enabled[kind] ? CUPTI_SUCCESS : CUPTI_ERROR_NOT_COMPATIBLE;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    kind_enabled[kind] = false;
    return CUPTI_SUCCESS;
}

static void deliver(void)
{
    if (buffer)
        complete(NULL, 0, buffer, buffer_bytes, used_bytes);
    buffer = NULL;
    used_bytes = 0;
}

CUptiResult cuptiActivityFlushAll(uint32_t flags)
{
    while (is("stuck") && __atomic_load_n(&buffer, __ATOMIC_RELAXED))
        pause();
    pthread_mutex_lock(&lock);
    deliver();
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

static size_t size_of(const CUpti_Activity *record)
{
    return record->kind == CUPTI_ACTIVITY_KIND_MEMORY2 ? sizeof(CUpti_ActivityMemory4)
                                                       : sizeof(CUpti_ActivityMemoryPool3);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *records, size_t valid_bytes,
                                       CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + size_of(*record) : records;
    if (next >= records + valid_bytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

void simcupti_record(const void *record)
{
    size_t most_records;
    if (!kind_enabled[((const CUpti_Activity *)record)->kind])
        return;
    pthread_mutex_lock(&lock);
    if (used_bytes + size_of(record) > buffer_bytes)
        deliver();
    if (!buffer)
        request(&buffer, &buffer_bytes, &most_records);
    memcpy(buffer + used_bytes, record, size_of(record));
    used_bytes += size_of(record);
    pthread_mutex_unlock(&lock);
}

void simcupti_module(CUpti_CallbackId id, uint32_t module, const void *cubin, size_t size_bytes)
{
    CUpti_ModuleResourceData data = {.moduleId = module, .cubinSize = size_bytes, .pCubin = cubin};
    if (subscriber && callback_enabled[id])
        subscriber(NULL, CUPTI_CB_DOMAIN_RESOURCE, id,
                   &(CUpti_ResourceData){.resourceDescriptor = &data});
}
