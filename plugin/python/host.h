// Operators written in Python. This library never links to Python: it sends requests to a host,
// which is a worker process or the interpreter that has loaded the library.
// An exception in Python comes back as an error with its traceback.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "register/definition/op_def.h"

namespace openatc {

// The method that runs a node, where it is not "compute".
inline constexpr std::string_view kPythonMethodAttr = "ge.python_method";
// A JSON object of the parameters that no attribute holds as Python should see them. They replace
// the attributes of their names.
inline constexpr std::string_view kPythonLiteralsAttr = "ge.python_literals";

// Carries the messages that python/openatc/_operator_host.py describes. Safe from any thread.
class PythonHost {
 public:
  virtual ~PythonHost() = default;
  virtual Result<std::vector<std::string>> Exchange(ArrayRef<std::string_view> request) = 0;

  // An instance is dropped with the next request, so that no destructor has to wait for Python.
  void DropLater(int64_t instance);
  std::vector<int64_t> TakeDropped();

  int64_t num_fetched = 0;  // of its registrations

 private:
  std::vector<int64_t> dropped_;
};

// Changes the host's working directory too.
Status LoadPythonFiles(PythonHost& host, ArrayRef<std::string> paths, std::string_view working_dir);

// The classes that the host has registered since it was last asked. Calls must not overlap. The
// definitions are never freed.
Result<std::vector<const OpDef*>> FetchPythonOperators(const std::shared_ptr<PythonHost>& host);

// A null input is passed as None.
Result<std::vector<Tensor>> CallPythonFunction(PythonHost& host, std::string_view name,
                                               ArrayRef<const Tensor*> inputs,
                                               const Attributes& attrs);

}  // namespace openatc
