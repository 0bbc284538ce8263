// The operator list of openatc/kernel_c.h.
#include <deque>
#include <exception>
#include <memory>
#include <utility>
#include <vector>

#include "plugin/api/attr_views.h"
#include "plugin/api/schema.h"
#include "plugin/ge/catalog.h"
#include "plugin/packages.h"
#include "register/lookup/registry.h"

namespace openatc {
namespace {

std::vector<openatc_schema_port> PortViews(const std::vector<PortDef>& ports,
                                           ArrayRef<ApiSchema::PortType> types) {
  std::vector<openatc_schema_port> views;
  for (size_t i = 0; i < ports.size(); ++i) {
    views.push_back({ports[i].name.c_str(), static_cast<openatc_arity>(ports[i].arity)});
    if (i >= types.size()) continue;
    views[i].symbol = types[i].symbol.empty() ? nullptr : types[i].symbol.c_str();
    views[i].count = types[i].count.empty() ? nullptr : types[i].count.c_str();
    views[i].dtypes = types[i].dtypes;
  }
  return views;
}

std::vector<const char*> DeviceNames(const OpDef& def) {
  std::vector<const char*> names;
  names.reserve(def.devices.size());
  for (const std::string& device : def.devices) names.push_back(device.c_str());
  if (names.empty()) names.push_back("cpu");
  return names;
}

// An openatc_operator with what it points to, so it must not move.
class ListedOperator {
 public:
  ListedOperator(const OpDef& def, const ApiSchema& declared, AttrViews attrs)
      : inputs_(PortViews(def.inputs, declared.input_types)),
        outputs_(PortViews(def.outputs, declared.output_types)),
        attrs_(std::move(attrs)),
        devices_(DeviceNames(def)),
        schema_{.struct_size = sizeof(openatc_schema),
                .name = def.name.c_str(),
                .doc = declared.doc.c_str(),
                .inputs = inputs_.data(),
                .num_inputs = inputs_.size(),
                .outputs = outputs_.data(),
                .num_outputs = outputs_.size(),
                .attrs = attrs_.views().data(),
                .num_attrs = attrs_.views().size(),
                .flags = declared.flags},
        view_{&schema_, def.library.c_str(), devices_.data(), devices_.size()} {}
  ListedOperator(const ListedOperator&) = delete;
  ListedOperator& operator=(const ListedOperator&) = delete;

  const openatc_operator* view() const { return &view_; }

 private:
  std::vector<openatc_schema_port> inputs_;
  std::vector<openatc_schema_port> outputs_;
  AttrViews attrs_;
  std::vector<const char*> devices_;
  openatc_schema schema_;
  openatc_operator view_;
};

Status List(std::deque<ListedOperator>& operators) {
  static const auto* const no_schema = new ApiSchema;
  // The loader is busy while a library's constructors run.
  if (LoadingLibrary().empty()) RETURN_IF_ERROR(LoadPackages(PackageUse::kRun));
  for (const OpDef* def : ListOps(OpSet::kCustom)) {
    const Result<ge::Operator> op = CreateGeOperator("", def->name);
    if (!op.ok()) continue;  // its prototype has left the search path
    ASSIGN_OR_RETURN(AttrViews attrs, AttrViews::OfDefaults(ge::HandleAccess::Of(*op)->prototype));
    const auto* schema = FindGePieces(def->name).schema;
    operators.emplace_back(*def, schema ? *schema->value : *no_schema, std::move(attrs));
  }
  return OkStatus();
}

}  // namespace
}  // namespace openatc

struct openatc_operator_list {
  std::deque<openatc::ListedOperator> operators;
};

openatc_operator_list* openatc_list_operators(void) {
  try {
    auto list = std::make_unique<openatc_operator_list>();
    return openatc::List(list->operators).ok() ? list.release() : nullptr;
  } catch (const std::exception&) {
    return nullptr;
  }
}

const openatc_operator* openatc_operator_list_at(const openatc_operator_list* list, size_t index) {
  return list != nullptr && index < list->operators.size() ? list->operators[index].view()
                                                           : nullptr;
}

void openatc_operator_list_free(openatc_operator_list* list) { delete list; }
