// The requests that a PythonHost answers. An exception in Python comes back as an error with its
// traceback.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "register/definition/declared_outputs.h"
#include "plugin/python/operator.h"

namespace openatc {

// The method that runs a node, where it is not "compute".
inline constexpr std::string_view kPythonMethodAttr = "ge.python_method";
// A JSON object of the parameters that no attribute holds as Python should see them. They replace
// the attributes of their names.
inline constexpr std::string_view kPythonLiteralsAttr = "ge.python_literals";

// A null one is passed as None.
using InputTensors = ArrayRef<const Tensor*>;

// Changes the host's working directory too.
Status LoadPythonFiles(PythonHost& host, ArrayRef<std::string> paths, std::string_view working_dir);

// The registrations from number `first` on. Their definitions have no rule and no kernel yet.
Result<std::vector<PythonOperator>> DescribePythonOperators(PythonHost& host, int64_t first);

// A type that no rule gives is undefined, and such a shape has no rank.
Result<std::vector<DeclaredOutput>> AskPythonRules(const PythonOperator& op, InputTypes inputs,
                                                   const Attributes& attrs, int num_outputs);

Result<std::vector<Tensor>> CallPythonFunction(PythonHost& host, std::string_view name,
                                               InputTensors inputs, const Attributes& attrs);

// An object of the operator's class.
class PythonInstance {
 public:
  static Result<std::unique_ptr<PythonInstance>> Create(const PythonOperator& op,
                                                        const Attributes& attrs);
  ~PythonInstance() { op_.host->DropLater(id_); }
  PythonInstance(const PythonInstance&) = delete;
  PythonInstance& operator=(const PythonInstance&) = delete;

  // Checks the results against `expected`.
  Result<std::vector<Tensor>> Compute(InputTensors inputs, ArrayRef<Type> expected) const;

 private:
  PythonInstance(const PythonOperator& op, int64_t id, std::string callback)
      : op_(op), id_(id), callback_(std::move(callback)) {}

  const PythonOperator& op_;
  int64_t id_;
  std::string callback_;  // as errors name it
};

}  // namespace openatc
