// A node's attributes in the memory form that gert::RuntimeAttrs points to.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/status.h"
#include "exe_graph/runtime/runtime_attrs.h"
#include "graph/ir/ir.h"
#include "plugin/ge/handles.h"

namespace openatc {

class NodeAttrs final : public gert::RuntimeAttrs {
 public:
  struct Entry {
    std::string name;
    GeAttrType type;
    const void* pointer;
  };

  Status Fill(const Node& node, const GePrototype& prototype);

  // The declared ones first, in their order.
  const std::vector<Entry>& entries() const { return entries_; }
  size_t num_declared() const { return num_declared_; }

 private:
  Status Add(const std::string& name, const Attribute& given, GeAttrType type);
  Result<const void*> Lay(const Attribute& value, GeAttrType type);
  Result<const void*> LayTensors(ArrayRef<Tensor> tensors, GeAttrType type);

  template <typename T>
  const T* Keep(T value);
  template <typename T, typename Range>
  const void* KeepList(const Range& items);

  std::vector<Entry> entries_;
  size_t num_declared_ = 0;
  std::vector<std::shared_ptr<const void>> storage_;
};

}  // namespace openatc
