/* The functions of these headers link under names of OpenATC's own, so that a process can also hold
 * TensorFlow. */
#ifndef OPENATC_TENSORFLOW_C_API_MACROS_H_
#define OPENATC_TENSORFLOW_C_API_MACROS_H_

#include "openatc/interface_version.h"

#ifdef __cplusplus
#define OPENATC_TF_API(result, name, parameters) \
  extern "C" result name parameters __asm__("openatc_" #name)
#else
#define OPENATC_TF_API(result, name, parameters) result name parameters __asm__("openatc_" #name)
#endif

#endif /* OPENATC_TENSORFLOW_C_API_MACROS_H_ */
