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
      {"ge", {}}, {"TensorType", {}},
      ONE(DT_FLOAT), ONE(DT_FLOAT16), ONE(DT_BF16), ONE(DT_DOUBLE), ONE(DT_BOOL), ONE(DT_STRING),
      ONE(DT_INT8), ONE(DT_INT16), ONE(DT_INT32), ONE(DT_INT64), ONE(DT_COMPLEX64),
      ONE(DT_UINT8), ONE(DT_UINT16), ONE(DT_UINT32), ONE(DT_UINT64), ONE(DT_COMPLEX128),
      SET(IndexNumberType), SET(SignedDataType), SET(UnsignedDataType), SET(IntegerDataType),
      SET(FLOAT), SET(FloatingDataType), SET(RealNumberType), SET(ComplexDataType),
      SET(UnaryDataType), SET(NumberType), SET(BasicType)};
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
  llvm::SplitString(port.types, words, " (){},:");
  TypeList list;
  for (const llvm::StringRef word : words) {
    const auto meaning = Vocabulary().find(word.str());
    if (meaning == Vocabulary().end()) return {};
    llvm::append_range(list, meaning->second);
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

bool IsExcluded(const GePrototype& prototype, const TypedInput& input) {
  const TypeList list = ListOf(prototype, *input.port);
  const Result<ge::DataType> type = ToGe(input.dtype);
  return !list.empty() && type.ok() && !llvm::is_contained(list, *type);
}

}  // namespace openatc
