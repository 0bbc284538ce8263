/* Devices, contexts, streams, events and memory. This header is C99. */
#pragma once

#include "acl/acl_base.h"

typedef enum aclrtRunMode { ACL_DEVICE, ACL_HOST } aclrtRunMode;

typedef enum aclrtMemcpyKind {
  ACL_MEMCPY_HOST_TO_HOST,
  ACL_MEMCPY_HOST_TO_DEVICE,
  ACL_MEMCPY_DEVICE_TO_HOST,
  ACL_MEMCPY_DEVICE_TO_DEVICE
} aclrtMemcpyKind;

typedef enum aclrtMemMallocPolicy {
  ACL_MEM_MALLOC_HUGE_FIRST,
  ACL_MEM_MALLOC_HUGE_ONLY,
  ACL_MEM_MALLOC_NORMAL_ONLY
} aclrtMemMallocPolicy;

typedef enum aclrtMemAttr { ACL_DDR_MEM, ACL_HBM_MEM } aclrtMemAttr;

typedef enum aclrtCallbackBlockType {
  ACL_CALLBACK_NO_BLOCK,
  ACL_CALLBACK_BLOCK
} aclrtCallbackBlockType;

typedef void (*aclrtCallback)(void* user_data);

#ifdef __cplusplus
extern "C" {
#endif

/* There is one device, number 0. Its default context lasts until each aclrtSetDevice has had its
 * aclrtResetDevice. */
ACL_FUNC_VISIBILITY aclError aclrtSetDevice(int32_t device);
ACL_FUNC_VISIBILITY aclError aclrtResetDevice(int32_t device);
ACL_FUNC_VISIBILITY aclError aclrtGetDevice(int32_t* device);
ACL_FUNC_VISIBILITY aclError aclrtGetDeviceCount(uint32_t* count);
ACL_FUNC_VISIBILITY aclError aclrtGetRunMode(aclrtRunMode* mode);
ACL_FUNC_VISIBILITY aclError aclrtSynchronizeDevice(void);

/* The new context becomes this thread's. A thread that has none uses the oldest. */
ACL_FUNC_VISIBILITY aclError aclrtCreateContext(aclrtContext* context, int32_t device);
ACL_FUNC_VISIBILITY aclError aclrtDestroyContext(aclrtContext context);
ACL_FUNC_VISIBILITY aclError aclrtSetCurrentContext(aclrtContext context);
ACL_FUNC_VISIBILITY aclError aclrtGetCurrentContext(aclrtContext* context);

/* A stream does its work in order, on a thread of its own. Null is the context's default stream. */
ACL_FUNC_VISIBILITY aclError aclrtCreateStream(aclrtStream* stream);
/* Waits for the stream's work, but drops the callbacks that have not begun. */
ACL_FUNC_VISIBILITY aclError aclrtDestroyStream(aclrtStream stream);
/* Returns the first failure of the work since the last call. */
ACL_FUNC_VISIBILITY aclError aclrtSynchronizeStream(aclrtStream stream);
/* A timeout of -1 never ends. */
ACL_FUNC_VISIBILITY aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream,
                                                               int32_t milliseconds);

/* An event happens when the stream on which it was last recorded gets that far. */
ACL_FUNC_VISIBILITY aclError aclrtCreateEvent(aclrtEvent* event);
ACL_FUNC_VISIBILITY aclError aclrtDestroyEvent(aclrtEvent event);
ACL_FUNC_VISIBILITY aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream);
ACL_FUNC_VISIBILITY aclError aclrtResetEvent(aclrtEvent event, aclrtStream stream);
ACL_FUNC_VISIBILITY aclError aclrtSynchronizeEvent(aclrtEvent event);
ACL_FUNC_VISIBILITY aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event);
ACL_FUNC_VISIBILITY aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start,
                                                   aclrtEvent end);

/* A stream's callbacks run inside aclrtProcessReport, on the thread that has subscribed to it.
 * `thread` is a pthread_t. */
ACL_FUNC_VISIBILITY aclError aclrtSubscribeReport(uint64_t thread, aclrtStream stream);
ACL_FUNC_VISIBILITY aclError aclrtUnSubscribeReport(uint64_t thread, aclrtStream stream);
/* With ACL_CALLBACK_BLOCK the stream goes on only when the callback has returned. */
ACL_FUNC_VISIBILITY aclError aclrtLaunchCallback(aclrtCallback callback, void* user_data,
                                                 aclrtCallbackBlockType block, aclrtStream stream);
/* Runs one callback. A timeout of -1 never ends. */
ACL_FUNC_VISIBILITY aclError aclrtProcessReport(int32_t milliseconds);

/* Device memory is host memory, aligned to 64 bytes. These calls need no context, so a plugin may
 * make them in any program. */
ACL_FUNC_VISIBILITY aclError aclrtMalloc(void** address, size_t size, aclrtMemMallocPolicy policy);
ACL_FUNC_VISIBILITY aclError aclrtMallocHost(void** address, size_t size);
ACL_FUNC_VISIBILITY aclError aclrtFree(void* address);
ACL_FUNC_VISIBILITY aclError aclrtFreeHost(void* address);
ACL_FUNC_VISIBILITY aclError aclrtMemcpy(void* to, size_t room, const void* from, size_t count,
                                         aclrtMemcpyKind kind);
ACL_FUNC_VISIBILITY aclError aclrtMemset(void* to, size_t room, int32_t value, size_t count);
ACL_FUNC_VISIBILITY aclError aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t count,
                                              aclrtMemcpyKind kind, aclrtStream stream);
ACL_FUNC_VISIBILITY aclError aclrtMemsetAsync(void* to, size_t room, int32_t value, size_t count,
                                              aclrtStream stream);
/* OpenATC's own, for bindings whose arrays may outlive aclrtFree. If the range starts in an
 * allocation, it must end there, and stays valid until the hold is released. */
ACL_FUNC_VISIBILITY aclError openatc_acl_hold_memory(const void* address, size_t size, void** hold);
ACL_FUNC_VISIBILITY aclError openatc_acl_release_memory(void* hold);
ACL_FUNC_VISIBILITY aclError aclrtGetMemInfo(aclrtMemAttr kind, size_t* free_bytes,
                                             size_t* total_bytes);

#ifdef __cplusplus
}
#endif
