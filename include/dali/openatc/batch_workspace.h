// What all workspaces share.
#pragma once

#include <type_traits>
#include <vector>

#include "dali/pipeline/data/tensor_list.h"

namespace OPENATC_DALI_NAMESPACE {

// Arguments come from the node's attributes, so it holds none.
class ArgumentWorkspace {};

namespace detail {

// The inputs and outputs of a node. All are on the operator's own backend.
template <template <typename> class Batch, typename Home>
class BatchWorkspace : public ArgumentWorkspace {
 public:
  int NumInput() const { return static_cast<int>(inputs_.size()); }
  int NumOutput() const { return static_cast<int>(outputs_.size()); }
  template <typename Backend>
  bool InputIsType(int /*index*/) const {
    return std::is_same<Backend, Home>::value;
  }
  template <typename Backend>
  bool OutputIsType(int /*index*/) const {
    return std::is_same<Backend, Home>::value;
  }

  // As in DALI, a const workspace gives mutable batches. Inputs must not be written.
  template <typename Backend>
  Batch<Backend>& InputRef(int index) const {
    return Pick<Backend>(inputs_, "input", index);
  }
  template <typename Backend>
  Batch<Backend>& OutputRef(int index) const {
    return Pick<Backend>(outputs_, "output", index);
  }

 private:
  friend struct Binding<Home>;

  template <typename Backend>
  static Batch<Backend>& Pick(std::vector<Batch<Home>>& batches, const char* side, int index) {
    if (index < 0 || static_cast<size_t>(index) >= batches.size()) {
      Fail("the node has no ", side, " ", index);
    }
    if (!std::is_same<Backend, Home>::value) {
      Fail(side, " ", index, " is on the operator's own backend, and was asked for on the other");
    }
    return *static_cast<Batch<Backend>*>(static_cast<void*>(&batches[static_cast<size_t>(index)]));
  }

  mutable std::vector<Batch<Home>> inputs_;
  mutable std::vector<Batch<Home>> outputs_;
};

}  // namespace detail
}  // namespace OPENATC_DALI_NAMESPACE
