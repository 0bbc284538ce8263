/* The host for custom operators that were written for ONNX Runtime. A library in a package needs
 * none of this; it is for an application that has such operators linked into itself. */
#ifndef OPENATC_ONNXRUNTIME_C_H_
#define OPENATC_ONNXRUNTIME_C_H_

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct OrtApiBase;
struct OrtSessionOptions;
struct OrtStatus;

/* The type of RegisterCustomOps. */
typedef struct OrtStatus* (*openatc_onnxruntime_entry)(struct OrtSessionOptions* options,
                                                       const struct OrtApiBase* base);

/* Calls `entry`, and registers the operators that it adds. Returns 0, or else writes why not into
 * the `room` bytes of `reason`. */
int openatc_onnxruntime_register(openatc_onnxruntime_entry entry, char* reason, size_t room);

/* What stands in for OrtGetApiBase. */
const struct OrtApiBase* openatc_onnxruntime_api_base(void);

#ifdef __cplusplus
}
#endif

#endif /* OPENATC_ONNXRUNTIME_C_H_ */
