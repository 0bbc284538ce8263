// Attributes in the form of openatc/kernel_c.h.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/status.h"
#include "openatc/kernel_c.h"
#include "register/definition/op_def.h"

namespace openatc {

// Owns all that its views point to.
class AttrViews {
 public:
  static Result<AttrViews> OfNode(const Node& node);
  static Result<AttrViews> OfDefaults(const OpDef& def);

  const std::vector<openatc_attr>& views() const { return views_; }

 private:
  Status Add(const std::string& name, AttrType type, const std::optional<Attribute>& given,
             bool is_required);
  void LayValues(const Attribute& value, openatc_attr& view);
  template <typename T>
  const T& Keep(T value);
  template <typename T, typename Item, typename Convert>
  void Lay(ArrayRef<Item> items, openatc_attr& view, Convert convert);

  std::vector<openatc_attr> views_;
  std::vector<std::shared_ptr<const void>> storage_;
};

// An attribute of a schema.
Result<AttrDef> DeclareAttr(const openatc_attr& attr, bool needs_default);

}  // namespace openatc
