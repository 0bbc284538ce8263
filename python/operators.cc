// What openatc.ops and openatc.plugin_manager need of the registry.
#include <string>
#include <utility>
#include <vector>

#include "atc/compile.h"
#include "atc/operators/operator_call.h"
#include "om/model_file.h"
#include "plugin/packages.h"
#include "python/bindings.h"
#include "python/values.h"

namespace nb = nanobind;

namespace openatc::python {
namespace {

void LoadLibrary(nb::handle path) {
  const std::string bytes = FromBytes(path);
  RunWithoutGil([&] { return LoadPackageAt(bytes); });
}

// Definitions are never freed, so their addresses tell when one has taken another's place.
nb::bytes CustomOperatorsStamp() {
  const std::vector<const OpDef*> defs = Resolver().List();
  return nb::bytes(static_cast<const void*>(defs.data()), defs.size() * sizeof(void*));
}

nb::list Operators() {
  std::vector<ListedOperator> operators;
  RunWithoutGil([&]() -> Status {
    ASSIGN_OR_RETURN(operators, ListAllOperators(Resolver()));
    return OkStatus();
  });
  nb::list list;
  for (ListedOperator& op : operators) list.append(std::move(op));
  return list;
}

nb::list Inputs(const ListedOperator& op) {
  nb::list ports;
  for (const PortDef& port : op.def.inputs) {
    const DType dtype = DTypeNamed(port.type).value_or(DType::kUndefined);
    const TypeSet* types = op.def.FindSymbol(port.type);
    const bool needs_int32 = types && types->Has(DType::kI32) && !types->Has(DType::kI64);
    ports.append(nb::make_tuple(ToText(port.name), static_cast<int>(port.arity), ToText(port.type),
                                static_cast<int>(dtype), needs_int32));
  }
  return ports;
}

nb::object DefaultOf(const AttrDef& attr) {
  if (!attr.default_value) return nb::none();
  const Attribute value = FromStoredDTypes(*attr.default_value, attr.type());
  const auto integer = [is_bool = HoldsBools(attr.type())](int64_t n) {
    return is_bool ? nb::object(nb::bool_(n != 0)) : nb::object(nb::int_(n));
  };
  const auto real = [](float x) { return nb::float_(ToText(fmt::format("{}", x))); };
  nb::list items;
  switch (value.kind()) {
    case AttrKind::kInt:
      return integer(value.Int());
    case AttrKind::kFloat:
      return real(value.Float());
    case AttrKind::kString:
      return ToText(value.String());
    case AttrKind::kListInt:
      for (const int64_t item : value.Ints()) items.append(integer(item));
      return items;
    case AttrKind::kListFloat:
      for (const float item : value.Floats()) items.append(real(item));
      return items;
    case AttrKind::kListString:
      for (const auto& item : value.Strings()) items.append(ToText(item));
      return items;
    default:
      return nb::none();
  }
}

nb::list AttributesOf(const ListedOperator& op) {
  nb::list attrs;
  for (const AttrDef& attr : op.def.attrs) {
    attrs.append(nb::make_tuple(ToText(attr.name), ToText(NameOf(attr.kind)), attr.is_required,
                                DefaultOf(attr)));
  }
  return attrs;
}

// `values` is a sequence of tensors for a list of them, and otherwise one tensor.
Attribute MakeAttribute(std::string_view kind, const Datum& values) {
  if (kind == "ListTensor") {
    std::vector<Tensor> tensors;
    for (const Datum& item : values.items()) tensors.push_back(ValueOrRaise(item.tensor().Clone()));
    return tensors;
  }
  const Tensor& tensor = values.tensor();
  const bool is_list = tensor.rank() > 0;
  if (kind == "Tensor") return ValueOrRaise(tensor.Clone());
  if (tensor.dtype() == DType::kI64) {
    return is_list ? Attribute(tensor.ToInts()) : Attribute(tensor.IntAt(0));
  }
  if (tensor.dtype() == DType::kF32) {
    return is_list ? Attribute(tensor.values<float>().vec()) : Attribute(tensor.DoubleAt(0));
  }
  const ArrayRef<std::string_view> texts = tensor.values<std::string_view>();
  return is_list ? Attribute(std::vector<std::string>(texts.begin(), texts.end())) : texts[0];
}

// (kind, element type, key type, dims or None)
Type MakeType(nb::handle given) {
  Type type{.kind = static_cast<ValueKind>(nb::cast<int>(given[0])),
            .dtype = static_cast<DType>(nb::cast<int>(given[1])),
            .key_dtype = static_cast<DType>(nb::cast<int>(given[2]))};
  const nb::object shape = given[3];
  if (shape.is_none()) return type;
  Dims dims;
  for (const nb::handle dim : shape) dims.push_back(nb::cast<int64_t>(dim));
  type.shape = Shape(dims);
  return type;
}

nb::bytes CompileCall(const ListedOperator& op, nb::handle types, nb::handle attrs, int num_outputs,
                      nb::handle device) {
  OperatorCall call{.num_outputs = num_outputs};
  for (const nb::handle type : types) {
    call.inputs.push_back(type.is_none() ? std::nullopt : std::optional(MakeType(type)));
  }
  for (const nb::handle attr : attrs) {
    const std::string name = FromBytes(attr[0]);
    const std::string kind = FromBytes(attr[1]);
    const nb::object value = attr[2];
    Borrower borrower;
    if (kind == "Graph") {
      call.graphs[name] = FromBytes(value);
    } else {
      const nb::object packed = kind == "ListTensor" ? nb::list(value) : value;
      call.attrs.Set(name, MakeAttribute(kind, ValueOrRaise(borrower.BorrowValue(packed))));
    }
  }
  const std::string device_name = FromBytes(device);
  std::string bytes;
  RunWithoutGil([&]() -> Status {
    CompileOptions options;
    if (device_name != "cpu") RETURN_IF_ERROR(SetFlag(options, "device", device_name));
    RETURN_IF_ERROR(LoadPackages(PackageUse::kCompile));
    RETURN_IF_ERROR(CheckNoneSkippedAbove(op.def.library).At(op.def.name));
    ASSIGN_OR_RETURN(Program program, ImportCall(options.resolver, op, call));
    RETURN_IF_ERROR(RunPipeline(program, options));
    ASSIGN_OR_RETURN(bytes, SerializeProgram(program));
    return OkStatus();
  });
  return nb::bytes(bytes.data(), bytes.size());
}

nb::list Devices(const ListedOperator& op) {
  nb::list devices;
  for (const std::string& device : op.Devices()) devices.append(ToText(device));
  return devices;
}

PYTHON_BINDINGS(module) {
  using Op = const ListedOperator&;
  module.def("load_library", &LoadLibrary);
  module.def("custom_operators_stamp", &CustomOperatorsStamp);
  module.def("operators", &Operators);
  nb::class_<ListedOperator>(module, "Operator")
      .def_prop_ro("name", [](Op op) { return ToText(op.def.name); })
      .def_prop_ro("domain", [](Op op) { return ToText(op.domain); })
      .def_prop_ro("is_loaded", &ListedOperator::is_loaded)
      .def_ro("has_signature", &ListedOperator::has_signature)
      .def_prop_ro("precedence", &ListedOperator::Precedence)
      .def_prop_ro("doc", [](Op op) { return ToText(DescribeOperator(op)); })
      .def_prop_ro("devices", &Devices)
      .def_prop_ro("inputs", &Inputs)
      .def_prop_ro("attributes", &AttributesOf)
      .def("compile", &CompileCall);
}

}  // namespace
}  // namespace openatc::python
