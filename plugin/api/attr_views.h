// Attributes in the form of openatc/kernel_c.h.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "openatc/kernel_c.h"
#include "plugin/ge/handles.h"

namespace openatc {

// Owns all that its views point to.
class AttrViews {
 public:
  static Result<AttrViews> OfNode(const Node& node, const GePrototype& prototype);
  static Result<AttrViews> OfDefaults(const GePrototype& prototype);

  const std::vector<openatc_attr>& views() const { return views_; }

 private:
  // Without a value, the attribute is a required one.
  Status Add(const std::string& name, GeAttrType type, const Attribute* given);
  void LayValues(const Attribute& value, openatc_attr& view);
  template <typename T>
  const T& Keep(T value);
  template <typename T, typename Item, typename Convert>
  void Lay(ArrayRef<Item> items, openatc_attr& view, Convert convert);

  std::vector<openatc_attr> views_;
  std::vector<std::shared_ptr<const void>> storage_;
};

// The value of one of the node's attributes, if that is a dtype or a list of them.
std::optional<SmallVector<DType>> DTypesOfAttr(const Node& node, const GePrototype& prototype,
                                               const std::string& name);

// ONNX numbers element types as the public API does. GE has numbers of its own.
Result<Attribute> RenumberDTypesForGe(const Attribute& given, GeAttrType type);

// An attribute of a schema, as REG_OP would declare it.
Result<GePrototype::Attr> DeclareAttr(const openatc_attr& attr, bool needs_default);

}  // namespace openatc
