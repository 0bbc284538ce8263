#include "runtime/model_loader.h"

#include <utility>

namespace openatc {

Result<std::unique_ptr<LoadedModel>> LoadModel(const std::string& path,
                                               const ReadOptions& options) {
  ASSIGN_OR_RETURN(Program program, ReadProgram(path, options));
  auto model =
      LoadedModel::Create(std::move(program), options.threads, options.trust_embedded_code);
  if (!model.ok()) return model.status().At(path);
  return model;
}

Result<std::unique_ptr<LoadedModel>> LoadModelFromMemory(std::string_view bytes,
                                                         const ReadOptions& options,
                                                         std::shared_ptr<const void> owner) {
  ASSIGN_OR_RETURN(Program program, ReadProgramFromMemory(bytes, options, std::move(owner)));
  return LoadedModel::Create(std::move(program), options.threads, options.trust_embedded_code);
}

}  // namespace openatc
