// The operator list of openatc/kernel_c.h.
#include <deque>
#include <exception>
#include <memory>
#include <utility>
#include <vector>

#include "plugin/api/attr_views.h"
#include "plugin/catalog.h"

namespace openatc {
namespace {

std::vector<openatc_schema_port> PortViews(const OpDef& def, PortSide side) {
  std::vector<openatc_schema_port> views;
  for (const PortDef& port : def.ports(side)) {
    auto& view = views.emplace_back(port.name.c_str(), static_cast<openatc_arity>(port.arity));
    if (!def.maps_by_name) continue;  // only a schema's ports show their types
    if (def.FindSymbol(port.type) != nullptr) view.symbol = port.type.c_str();
    if (!port.count.empty()) view.count = port.count.c_str();
    for (int number = 1; port.listed && number < kNumDTypes; ++number) {
      view.dtypes |= uint64_t{port.listed->Has(static_cast<DType>(number))} << number;
    }
  }
  return views;
}

std::vector<const char*> DeviceNames(const OpDef& def) {
  std::vector<const char*> names;
  for (const std::string& device : def.Devices()) {
    const auto is_there = [&](const KernelDef& kernel) { return kernel.device == device; };
    names.push_back(llvm::find_if(def.kernels, is_there)->device.c_str());
  }
  return names;
}

uint64_t FlagsOf(const OpDef& def) {
  return (def.accepts_unranked ? OPENATC_RULE_TAKES_UNRANKED : 0) |
         (def.kernel_applies_defaults ? OPENATC_KERNEL_APPLIES_DEFAULTS : 0);
}

// An openatc_operator with what it points to, so it must not move.
class ListedOperator {
 public:
  ListedOperator(const OpDef& def, AttrViews attrs)
      : inputs_(PortViews(def, PortSide::kInput)),
        outputs_(PortViews(def, PortSide::kOutput)),
        attrs_(std::move(attrs)),
        devices_(DeviceNames(def)),
        schema_{.struct_size = sizeof(openatc_schema),
                .name = def.name.c_str(),
                .doc = def.doc.c_str(),
                .inputs = inputs_.data(),
                .num_inputs = inputs_.size(),
                .outputs = outputs_.data(),
                .num_outputs = outputs_.size(),
                .attrs = attrs_.views().data(),
                .num_attrs = attrs_.views().size(),
                .flags = FlagsOf(def)},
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
  // The loader is busy while a library's constructors run.
  if (LoadingLibrary().empty()) RETURN_IF_ERROR(LoadPackages(PackageUse::kRun));
  for (const CatalogEntry* entry : ListCatalog()) {
    if (!entry->is_declared || !entry->has_kernel()) continue;
    ASSIGN_OR_RETURN(AttrViews attrs, AttrViews::OfDefaults(entry->def));
    operators.emplace_back(entry->def, std::move(attrs));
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
