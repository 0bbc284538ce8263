#include "compat/itex/status.h"

#include <new>

TF_Status* TF_NewStatus() { return new (std::nothrow) TF_Status; }

void TF_DeleteStatus(TF_Status* status) { delete status; }

void TF_SetStatus(TF_Status* status, TF_Code code, const char* message) {
  status->code = code;
  try {
    status->message = code == TF_OK || message == nullptr ? "" : message;
  } catch (const std::bad_alloc&) {
    status->message.clear();
  }
}

TF_Code TF_GetCode(const TF_Status* status) { return status->code; }

const char* TF_Message(const TF_Status* status) { return status->message.c_str(); }
