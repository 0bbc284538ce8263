#include "plugin/ge/port_types.h"

#include <llvm/ADT/StringExtras.h>

#include "graph/tensor_type.h"
#include "register/definition/node_form.h"

namespace openatc {
namespace {

using TypeList = std::vector<ge::DataType>;

const std::map<std::string, TypeList>& Vocabulary() {
#define ONE(name)       \
  {                     \
    #name, { ge::name } \
  }
#define SET(name) {#name, ge::TensorType::name().types()}
  // clang-format off
  static const auto* const words = new std::map<std::string, TypeList>{
      {"ge", {}}, {"TensorType", {}}, {"ListTensorType", {}}, {"DataType", {}},
      ONE(DT_FLOAT), ONE(DT_FLOAT16), ONE(DT_BF16), ONE(DT_DOUBLE), ONE(DT_BOOL), ONE(DT_STRING),
      ONE(DT_INT8), ONE(DT_INT16), ONE(DT_INT32), ONE(DT_INT64), ONE(DT_COMPLEX64),
      ONE(DT_UINT8), ONE(DT_UINT16), ONE(DT_UINT32), ONE(DT_UINT64), ONE(DT_COMPLEX128),
      SET(IndexNumberType), SET(SignedDataType), SET(UnsignedDataType), SET(IntegerDataType),
      SET(FLOAT), SET(FloatingDataType), SET(RealNumberType), SET(ComplexDataType),
      SET(UnaryDataType), SET(NumberType), SET(BasicType), SET(OrdinaryType), SET(QuantifiedType)};
  // clang-format on
  return *words;
}

TypeSet SetOf(const TypeList& types) {
  TypeSet set;
  for (const ge::DataType type : types) {
    if (const DType dtype = DTypeStoredAs(type); dtype != DType::kUndefined) set = {set, dtype};
  }
  return set;
}

TypeSet AllowedAt(const OpDef& def, const PortDef& port) {
  const TypeSet* of_symbol = def.FindSymbol(port.type);
  return of_symbol != nullptr ? *of_symbol : port.listed.value_or(kAllTypes);
}

DType Promoted(DType a, DType b) {
  if (a == DType::kUndefined || a == b) return b;
  const auto family = [](DType type) {
    return kComplexTypes.Has(type) ? 3 : kFloatTypes.Has(type) ? 2 : type != DType::kBool;
  };
  if (family(a) != family(b)) return family(a) > family(b) ? a : b;
  if (SizeOf(a) < SizeOf(b) || (SizeOf(a) == SizeOf(b) && kSignedTypes.Has(a))) std::swap(a, b);
  if (kHalfTypes.Has(a)) return DType::kF32;
  if (!kUnsignedTypes.Has(a) || !kSignedTypes.Has(b)) return a;
  return a == DType::kU8 ? DType::kI16 : a == DType::kU16 ? DType::kI32 : DType::kI64;
}

}  // namespace

void ReadPortTypes(std::string_view text, PortDef& port, OpDef& def) {
  if (text.starts_with('"')) {
    port.type = llvm::StringRef(text).trim('"');
    if (def.FindSymbol(port.type) == nullptr) def.symbols.emplace_back(port.type, kAllTypes);
    return;
  }
  SmallVector<llvm::StringRef> words;
  llvm::SplitString(text, words, " (){},:");
  TypeList list;
  for (const llvm::StringRef word : words) {
    const auto meaning = Vocabulary().find(word.str());
    if (meaning != Vocabulary().end()) {
      llvm::append_range(list, meaning->second);
    } else if (word.startswith("DT_")) {
      list.push_back(ge::DT_UNDEFINED);  // a type that has no tensors here
    } else {
      port.type = text;
      return;
    }
  }
  if (!list.empty()) port.List(SetOf(list));
}

void DeclareSymbol(const std::string& symbol, const std::vector<ge::DataType>& types, OpDef& def) {
  std::erase_if(def.symbols, [&](const auto& known) { return known.first == symbol; });
  def.symbols.emplace_back(symbol, types.empty() ? kAllTypes : SetOf(types));
}

Result<std::vector<TypedInput>> TypedInputsOf(const OperandContext& c) {
  ASSIGN_OR_RETURN(const auto ports, PortsOfSlots(c.node(), PortSide::kInput));
  std::vector<TypedInput> inputs;
  for (int slot = 0; slot < ports.size(); ++slot) {
    if (c.has_input(slot)) inputs.push_back({ports[slot], c.dtype(slot)});
  }
  return inputs;
}

DType ImpliedType(const OpDef& def, const PortDef& output, ArrayRef<TypedInput> inputs) {
  const auto promotion = def.promotions.find(output.type);
  DType promoted = DType::kUndefined;
  for (const TypedInput& input : inputs) {
    if (input.port->type == output.type && def.FindSymbol(output.type)) return input.dtype;
    if (promotion != def.promotions.end() &&
        llvm::is_contained(promotion->second, input.port->type)) {
      promoted = Promoted(promoted, input.dtype);
    }
  }
  return DTypeNamed(AllowedAt(def, output).ToString()).value_or(promoted);
}

Status CheckInputTypes(const Node& node) {
  constexpr std::string_view kFix =
      "put a Cast ahead of the node or, if the kernel handles this type, say so in the REG_OP";
  const OpDef& def = *node.def;
  ASSIGN_OR_RETURN(const auto inputs, TypedInputsOf(OperandContext(node, OperandsOf(node))));
  std::map<std::string, TypedInput> first_of_symbol;
  for (const TypedInput& input : inputs) {
    const PortDef& port = *input.port;
    if (const TypeSet allowed = AllowedAt(def, port); !allowed.Has(input.dtype)) {
      return Invalid("input {} is {}, which its REG_OP does not list: it takes {}", port.name,
                     input.dtype, allowed)
          .Fix(kFix);
    }
    // The instances of a dynamic port may differ.
    if (def.FindSymbol(port.type) == nullptr || port.arity == Arity::kDynamic) continue;
    const TypedInput& first = first_of_symbol.emplace(port.type, input).first->second;
    if (first.dtype == input.dtype) continue;
    return Invalid("input {} is {} and input {} is {}, where its REG_OP gives both the type {}",
                   first.port->name, first.dtype, port.name, input.dtype, port.type)
        .Fix(kFix);
  }
  return OkStatus();
}

}  // namespace openatc
