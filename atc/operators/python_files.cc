#include "atc/operators/python_files.h"

#include <cstdlib>
#include <filesystem>
#include <utility>

#include "atc/compile.h"
#include "atc/operators/python_worker.h"
#include "base/file.h"
#include "plugin/python/host.h"

namespace openatc {
namespace {

std::string Interpreter(const PythonOptions& options) {
  if (!options.python.empty()) return options.python;
  const char* chosen = std::getenv("OPENATC_PYTHON");
  return chosen != nullptr && *chosen != '\0' ? chosen : "python3";
}

// Absolute, since the worker changes its directory.
Result<std::vector<std::string>> ReadablePaths(const std::vector<std::string>& files) {
  std::vector<std::string> paths;
  for (const std::string& file : files) {
    RETURN_IF_ERROR(ReadFile(file).status());
    std::error_code error;
    paths.push_back(std::filesystem::absolute(file, error));
  }
  return paths;
}

}  // namespace

Result<std::unique_ptr<PythonFiles>> PythonFiles::Load(const PythonOptions& options) {
  std::unique_ptr<PythonFiles> files(new PythonFiles);
  const Result<std::vector<std::string>> paths = ReadablePaths(options.files);
  RETURN_IF_ERROR(paths.status().At("--op_register_files"));
  if (!paths->empty()) {
    const std::string folder = options.working_dir.empty() ? "." : options.working_dir;
    RETURN_IF_ERROR(MakeDirectories(folder).At("--working_dir"));
    const auto worker = PythonWorker::Start(Interpreter(options));
    RETURN_IF_ERROR(worker.status().At("--python"));
    files->worker_ = *worker;
    RETURN_IF_ERROR(LoadPythonFiles(**worker, *paths, folder).At("--op_register_files"));
    ASSIGN_OR_RETURN(files->resolver_.python_operators, FetchPythonOperators(*worker));
  }
  files->resolver_.has_python_files = !paths->empty();
  files->resolver_.tries_layers = options.try_layers;
  return files;
}

Result<std::unique_ptr<PythonFiles>> PythonFiles::LoadFor(CompileOptions& options) {
  ASSIGN_OR_RETURN(auto files, Load({options.op_register_files, options.python, options.working_dir,
                                     options.try_python_layers}));
  options.resolver = files->resolver();
  return files;
}

PythonFiles::~PythonFiles() {
  // The operators keep the worker alive, but not its process.
  if (worker_ != nullptr) worker_->Stop();
}

Result<std::vector<Tensor>> PythonFiles::CallFunction(std::string_view name,
                                                      ArrayRef<const Tensor*> inputs,
                                                      const Attributes& attrs) const {
  if (worker_ == nullptr) return Invalid("no Python file is given").Fix("name the file");
  return CallPythonFunction(*worker_, name, inputs, attrs);
}

}  // namespace openatc
