// Finds the attributes of a node that its parser plugin does nothing with. Such a one is often a
// misspelling, and the operator then computes with a default.
#pragma once

#include <memory>
#include <set>
#include <string>
#include <vector>

#include "parser/onnx/importer.h"
#include "plugin/ge/parser_plugin.h"

namespace openatc {

// How Caffe's layers were trained, which is nothing to a plugin.
bool IsTrainingField(std::string_view name);

class AttributeWatch {
 public:
  struct Unread {
    std::string name;
    std::string remedy;
  };

  // The same fields. An attribute counts as read once one of its values is.
  std::shared_ptr<const domi::FieldSource> WatchMessage(
      std::shared_ptr<const domi::FieldSource> node);
  // For an operator that has the node's attributes under their own names.
  void WatchOperator(const ge::Operator& op);
  // For a source that has them all in one JSON text.
  void WatchJson(const ge::Operator& source);

  // `op` is what the plugin has made of the node. If it `reaches_kernel` of a plugin, that can read
  // by name whatever is set on it, declared or not.
  std::vector<Unread> Find(const ImportContext& node, const ge::Operator& op,
                           bool reaches_kernel) const;

 private:
  using Names = std::set<std::string>;

  bool MayUseJson(const ImportContext& node, const ge::Operator& op, bool reaches_kernel) const;

  std::shared_ptr<Names> read_ = std::make_shared<Names>();   // from the message
  std::shared_ptr<Names> asked_ = std::make_shared<Names>();  // of an operator, also in vain
  Names json_fields_;
};

}  // namespace openatc
