// A program that is ready to run.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "base/thread_pool.h"
#include "graph/data/datum.h"
#include "om/program.h"
#include "plugin/resolver.h"

namespace openatc {

class Executable;
class RunObserver;
struct GraphVariant;
struct RunSettings;

inline constexpr int kMaxThreads = 1024;

// What a caller wants of a run. The rest is not computed.
struct OutputChoice {
  std::optional<ArrayRef<int>> outputs;  // by index, in the order of the results; or else all
  bool last_position = false;            // see runtime/variants/last_position.h
};

// Immutable, and shared between threads: each running call borrows a session of its own.
class LoadedModel {
 public:
  // Finds the operators that the nodes lack: in the program's own code, if that is trusted, and
  // otherwise where `resolver` looks. Checks every node against its operator, and opens the first
  // session. `threads` counts the caller; 0 is the default.
  static Result<std::unique_ptr<LoadedModel>> Create(Program program, int threads,
                                                     bool trust_embedded_code = false,
                                                     Resolver resolver = {});
  ~LoadedModel();

  const Program& program() const { return program_; }
  const Graph& graph() const { return *program_.graph; }
  int threads() const { return pool_.size(); }

  // The error lists the names that there are.
  Result<int> InputIndex(std::string_view name) const;
  Result<int> OutputIndex(std::string_view name) const;

  // Inputs are in the graph's order, and only borrowed for the call. A missing one is an empty
  // Datum. Outputs own their memory, and share it with no input or constant.
  Result<std::vector<Datum>> Run(ArrayRef<Datum> inputs, RunObserver* observer = nullptr) const;
  // The same, with a place for each output. Where the caller has let go of the last outputs, a
  // repeated run of a model without subgraphs allocates nothing.
  Status RunInto(ArrayRef<Datum> inputs, MutableArrayRef<Datum> outputs,
                 RunObserver* observer = nullptr) const;
  Status RunInto(ArrayRef<Datum> inputs, const OutputChoice& choice,
                 MutableArrayRef<Datum> outputs) const;
  // What the shapes of the inputs say of the outputs. The inputs' contents are not read.
  Result<std::vector<Shape>> OutputShapes(ArrayRef<Datum> inputs) const;

  // A rewritten graph, which `key` stands for. It is made unless it has been used lately, and must
  // not outlive the model.
  Result<std::shared_ptr<const Executable>> Variant(ArrayRef<int> key,
                                                    FunctionRef<Result<GraphVariant>()> make) const;
  // The inputs have been checked.
  Status Execute(const Executable& executable, ArrayRef<Datum> inputs,
                 MutableArrayRef<Datum> outputs, const RunSettings& settings) const;

 private:
  struct KeptVariant {
    std::vector<int> key;
    std::shared_ptr<const Executable> executable;
  };

  LoadedModel(Program program, int threads);

  Program program_;
  bool trusts_code_ = false;
  mutable ThreadPool pool_;
  std::unique_ptr<Executable> whole_;
  mutable std::vector<KeptVariant>
      variants_;  // the last used first; under ForkSafeMutex<LoadedModel>
};

}  // namespace openatc
