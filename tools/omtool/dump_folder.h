// A folder of a run's inputs and tensors: .npy files, and an index.json that gives their names.
// openatc.dump writes the same.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/omtool/tracer.h"

namespace openatc::omtool {

class DumpFolder {
 public:
  static Result<DumpFolder> Create(const std::string& path);
  static Result<DumpFolder> Open(const std::string& path);

  Status AddInputs(const Graph& graph, ArrayRef<Datum> inputs);
  Status Add(const TracedTensor& traced);  // of those with one name, the first is kept
  Status WriteIndex() const;

  // Sets those of `inputs` that are empty, as far as the folder has them.
  Status FillInputs(const Graph& graph, std::vector<Datum>& inputs) const;
  // Its tensor is undefined if the folder has none of that name.
  Result<TracedTensor> Find(const std::string& name, DType expected) const;
  size_t size() const { return tensors_.size(); }

 private:
  struct Entry {
    std::string file;
    double step = 0;
  };
  using Entries = std::map<std::string, Entry>;

  Status Save(const TracedTensor& traced, std::string_view prefix, Entries& entries) const;
  Result<Tensor> Load(const Entry& entry, DType expected) const;
  Result<Datum> LoadInput(const std::string& name, DType dtype) const;  // empty if it is absent

  std::string path_;
  Entries inputs_;
  Entries tensors_;
};

}  // namespace openatc::omtool
