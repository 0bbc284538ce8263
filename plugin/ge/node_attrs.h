// A node's attributes in the memory form that gert::RuntimeAttrs points to.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/status.h"
#include "exe_graph/runtime/runtime_attrs.h"
#include "graph/ir/ir.h"
#include "register/definition/attr_type.h"

namespace openatc {

class NodeAttrs final : public gert::RuntimeAttrs {
 public:
  struct Entry {
    std::string name;
    AttrType type;
    const void* pointer;
  };

  Status Fill(const Node& node);

  // The declared ones first, in their order.
  const std::vector<Entry>& entries() const { return entries_; }
  size_t num_declared() const { return num_declared_; }

 private:
  Status Add(const std::string& name, const Attribute& given, AttrType type);
  Result<const void*> Lay(const Attribute& value, AttrType type);
  Result<const void*> LayTensors(ArrayRef<Tensor> tensors, AttrType type);

  template <typename T>
  const T* Keep(T value);
  template <typename T, typename Range>
  const void* KeepList(const Range& items);

  std::vector<Entry> entries_;
  size_t num_declared_ = 0;
  std::vector<std::shared_ptr<const void>> storage_;
};

}  // namespace openatc
