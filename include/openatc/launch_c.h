/* What an adapter needs to load and launch compiled kernels for plugins whose calls carry no
 * context, as those of acl/acl_rtc.h do not. "The callback" is the plugin's callback that is
 * running on this thread. This header is C99. */
#ifndef OPENATC_LAUNCH_C_H_
#define OPENATC_LAUNCH_C_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Keeps the reason that a call refused, for the callback's error. 0 if there is no callback. */
int openatc_explain_to_callback(const char* reason);

/* Notes that this user has just built the shared library, which therefore needs no trust. */
void openatc_record_code(const void* library, size_t size);
/* Loads a shared library that was recorded, or any while a model with trust_embedded_code loads or
 * runs. The handle is for dlsym and dlclose. On NULL, `reason` says why. */
void* openatc_open_code(const void* library, size_t size, char* reason, size_t reason_size);

/* Calls `job` for each block, on the callback's threads if it has any. 0 unless a job threw, which
 * also fails the callback. */
int openatc_run_blocks(uint32_t blocks, void (*job)(void* user, uint32_t block), void* user);
/* What a GE class on the CPU gets as its stream. */
void* openatc_host_stream(void);

#ifdef __cplusplus
}
#endif

#endif /* OPENATC_LAUNCH_C_H_ */
