#include "runtime/model_loader.h"

#include <utility>

namespace openatc {
namespace {

constexpr int kMaxThreads = 1024;

Status CheckThreads(int threads) {
  if (threads >= 0 && threads <= kMaxThreads) return OkStatus();
  return Invalid("{} is not a number of threads", threads)
      .Fix(fmt::format("give 1 to {}, or 0 for all the cores that the process may use",
                       kMaxThreads));
}

}  // namespace

Result<std::unique_ptr<LoadedModel>> LoadModel(const std::string& path,
                                               const ReadOptions& options) {
  RETURN_IF_ERROR(CheckThreads(options.threads));
  ASSIGN_OR_RETURN(Program program, ReadProgram(path, options));
  auto model = LoadedModel::Create(std::move(program), options.threads);
  if (!model.ok()) return model.status().At(path);
  return model;
}

Result<std::unique_ptr<LoadedModel>> LoadModelFromMemory(std::string_view bytes,
                                                         const ReadOptions& options,
                                                         std::shared_ptr<const void> owner) {
  RETURN_IF_ERROR(CheckThreads(options.threads));
  ASSIGN_OR_RETURN(Program program, ReadProgramFromMemory(bytes, options, std::move(owner)));
  return LoadedModel::Create(std::move(program), options.threads);
}

}  // namespace openatc
