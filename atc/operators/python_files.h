// The operators of the user's Python files, run in a Python process of their own.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "graph/ir/attribute.h"
#include "plugin/resolver.h"

namespace openatc {

class PythonWorker;
struct CompileOptions;

struct PythonOptions {
  std::vector<std::string> files;
  std::string python;       // if empty, $OPENATC_PYTHON or "python3"
  std::string working_dir;  // made if it is missing; the present one if empty
  bool try_layers = true;   // on made-up inputs, as they are imported
};

// Its operators can run while it lives. Without files, no process is started.
class PythonFiles {
 public:
  static Result<std::unique_ptr<PythonFiles>> Load(const PythonOptions& options);
  // Also sets `options.resolver`.
  static Result<std::unique_ptr<PythonFiles>> LoadFor(CompileOptions& options);
  ~PythonFiles();

  const Resolver& resolver() const { return resolver_; }

  // Calls `name(*inputs, **attrs)`, a function at the top level of one of the files. A null input
  // is passed as None.
  Result<std::vector<Tensor>> CallFunction(std::string_view name, ArrayRef<const Tensor*> inputs,
                                           const Attributes& attrs) const;

 private:
  PythonFiles() = default;

  std::shared_ptr<PythonWorker> worker_;
  Resolver resolver_;
};

}  // namespace openatc
