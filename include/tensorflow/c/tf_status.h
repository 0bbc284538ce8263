#ifndef OPENATC_TENSORFLOW_TF_STATUS_H_
#define OPENATC_TENSORFLOW_TF_STATUS_H_

#include "tensorflow/c/c_api_macros.h"

typedef enum TF_Code {
  TF_OK,
  TF_CANCELLED,
  TF_UNKNOWN,
  TF_INVALID_ARGUMENT,
  TF_DEADLINE_EXCEEDED,
  TF_NOT_FOUND,
  TF_ALREADY_EXISTS,
  TF_PERMISSION_DENIED,
  TF_RESOURCE_EXHAUSTED,
  TF_FAILED_PRECONDITION,
  TF_ABORTED,
  TF_OUT_OF_RANGE,
  TF_UNIMPLEMENTED,
  TF_INTERNAL,
  TF_UNAVAILABLE,
  TF_DATA_LOSS,
  TF_UNAUTHENTICATED
} TF_Code;

typedef struct TF_Status TF_Status;

/* NOLINTBEGIN(readability-identifier-naming) */
OPENATC_TF_API(TF_Status*, TF_NewStatus, (void));
OPENATC_TF_API(void, TF_DeleteStatus, (TF_Status * status));
OPENATC_TF_API(void, TF_SetStatus, (TF_Status * status, TF_Code code, const char* message));
OPENATC_TF_API(TF_Code, TF_GetCode, (const TF_Status* status));
/* Valid until the status changes. */
OPENATC_TF_API(const char*, TF_Message, (const TF_Status* status));
/* NOLINTEND(readability-identifier-naming) */

#endif /* OPENATC_TENSORFLOW_TF_STATUS_H_ */
