#include "compat/horizon/call.h"

#include <cstdio>
#include <new>

#include "dnn/hb_dnn.h"
#include "openatc/model.h"

namespace horizon {

int32_t CallErased(const char* function, const std::function<void()>& body,
                   int32_t fallback) noexcept {
  const auto report = [&](const char* cause, int32_t status) {
    (void)std::fprintf(stderr, "%s: %s\n", function, cause);
    return status;
  };
  try {
    body();
    return HB_DNN_SUCCESS;
  } catch (const Failure& failure) {
    return report(failure.what(), failure.status);
  } catch (const openatc::ModelError& error) {
    return report(error.what(), error.code() == "OUT_OF_MEMORY" ? HB_DNN_OUT_OF_MEMORY : fallback);
  } catch (const std::bad_alloc&) {
    return report("there is not enough memory", HB_DNN_OUT_OF_MEMORY);
  } catch (const std::exception& exception) {
    return report(exception.what(), fallback);
  }
}

}  // namespace horizon

const char* hbDNNGetVersion(void) { return "OpenATC " OPENATC_VERSION; }

const char* hbDNNGetErrorDesc(int32_t status) {
  constexpr std::pair<int32_t, const char*> kTexts[] = {
      {HB_DNN_SUCCESS, "success"},
      {HB_DNN_INVALID_ARGUMENT, "an argument is invalid"},
      {HB_DNN_INVALID_MODEL, "the model cannot be loaded"},
      {HB_DNN_INVALID_PACKED_DNN_HANDLE, "the handle is not that of loaded models"},
      {HB_DNN_INVALID_DNN_HANDLE, "the handle is not that of a model"},
      {HB_DNN_CAN_NOT_OPEN_FILE, "the file cannot be opened"},
      {HB_DNN_OUT_OF_MEMORY, "there is not enough memory"},
      {HB_DNN_INVALID_TASK_HANDLE, "the handle is not that of a task"},
      {HB_DNN_RUN_TASK_FAILED, "the run failed"},
      {HB_DNN_INCOMPATIBLE_MODEL, "this interface cannot describe a port of the model"},
      {HB_DNN_API_USE_ERROR, "the call is not allowed"},
      {HB_SYS_INVALID_ARGUMENT, "an argument is invalid"},
      {HB_SYS_OUT_OF_MEMORY, "there is not enough memory"}};
  for (const auto& [code, text] : kTexts) {
    if (code == status) return text;
  }
  return "not a status that this library gives";
}
