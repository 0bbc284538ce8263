#include "plugin/ge/port_types.h"

#include <llvm/ADT/StringExtras.h>

#include "graph/tensor_type.h"
#include "plugin/ge/convert.h"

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

std::string SymbolOf(const GePrototype::Port& port) {
  return llvm::StringRef(port.types).trim('"').str();
}

// Empty if the text has a word that we do not know.
TypeList ListOf(const GePrototype& prototype, const GePrototype::Port& port) {
  const auto symbol = prototype.symbols.find(SymbolOf(port));
  if (symbol != prototype.symbols.end()) return symbol->second;
  SmallVector<llvm::StringRef> words;
  llvm::SplitString(port.types, words, " (){},:\"");
  TypeList list;
  for (const llvm::StringRef word : words) {
    const auto meaning = Vocabulary().find(word.str());
    if (meaning != Vocabulary().end()) {
      llvm::append_range(list, meaning->second);
    } else if (word.startswith("DT_")) {
      list.push_back(ge::DT_UNDEFINED);  // a type that has no tensors here
    } else {
      return {};
    }
  }
  return list;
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

DType ImpliedType(const GePrototype& prototype, const GePrototype::Port& output,
                  ArrayRef<TypedInput> inputs) {
  const std::string symbol = SymbolOf(output);
  const auto promotion = prototype.promotions.find(symbol);
  const bool is_symbol = output.types.starts_with('"') || prototype.symbols.contains(symbol);
  DType promoted = DType::kUndefined;
  for (const TypedInput& input : inputs) {
    if (is_symbol && SymbolOf(*input.port) == symbol) return input.dtype;
    if (promotion != prototype.promotions.end() &&
        llvm::is_contained(promotion->second, SymbolOf(*input.port))) {
      promoted = Promoted(promoted, input.dtype);
    }
  }
  const TypeList list = ListOf(prototype, output);
  if (list.empty() || llvm::count(list, list[0]) != list.size()) return promoted;
  const Result<DType> only = FromGe(list[0]);
  return only.ok() ? *only : DType::kUndefined;
}

Status CheckInputTypes(const GePrototype& prototype, ArrayRef<TypedInput> inputs) {
  constexpr std::string_view kFix =
      "put a Cast ahead of the node or, if the kernel handles this type, say so in the REG_OP";
  std::map<std::string, TypedInput> first_of_symbol;
  for (const TypedInput& input : inputs) {
    const GePrototype::Port& port = *input.port;
    const TypeList list = ListOf(prototype, port);
    const Result<ge::DataType> type = ToGe(input.dtype);
    if (!list.empty() && type.ok() && !llvm::is_contained(list, *type)) {
      return Invalid("input {} is {}, which its REG_OP does not list: {}", port.name, input.dtype,
                     port.types)
          .Fix(kFix);
    }
    // The instances of a dynamic port may differ.
    const bool is_symbol = port.types.starts_with('"') || prototype.symbols.contains(port.types);
    if (!is_symbol || port.arity == Arity::kDynamic) continue;
    const TypedInput& first = first_of_symbol.emplace(SymbolOf(port), input).first->second;
    if (first.dtype == input.dtype) continue;
    return Invalid("input {} is {} and input {} is {}, where its REG_OP gives both the type {}",
                   first.port->name, first.dtype, port.name, input.dtype, port.types)
        .Fix(kFix);
  }
  return OkStatus();
}

}  // namespace openatc
