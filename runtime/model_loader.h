// From an offline model to a model that is ready to run.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/status.h"
#include "om/model_file.h"
#include "runtime/loaded_model.h"

namespace openatc {

// `options.threads` also run the model.
Result<std::unique_ptr<LoadedModel>> LoadModel(const std::string& path, const ReadOptions& options);

// `owner` is as for ReadProgramFromMemory.
Result<std::unique_ptr<LoadedModel>> LoadModelFromMemory(
    std::string_view bytes, const ReadOptions& options,
    std::shared_ptr<const void> owner = nullptr);

}  // namespace openatc
