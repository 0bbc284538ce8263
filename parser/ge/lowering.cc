#include "parser/ge/lowering.h"

#include <map>

#include "plugin/ge/convert.h"

namespace openatc {
namespace {

std::map<std::string_view, LoweringRule>& Rules() {
  static auto* const rules = new std::map<std::string_view, LoweringRule>;
  return *rules;
}

}  // namespace

int Lowering::RankOf(Value* value) {
  if (value->shape().has_rank()) return value->shape().rank();
  Fail(Invalid("the rank of an input is not known")
           .Fix("give the operator that makes it a shape rule"));
  return 0;
}

Dims Lowering::ConstantInts(Value* value, std::string_view port) {
  const Tensor* known = value->constant();
  if (known != nullptr && kIntegerTypes.Has(known->dtype())) return known->ToInts();
  Fail(Unsupported("the input {} is not a constant of integers", port).Fix("feed it from a Const"));
  return {};
}

DType Lowering::TypeAttr(std::string_view name) {
  const int64_t number = attrs.Int(name);
  const bool is_type = number >= 0 && number < ge::DT_MAX;
  const Result<DType> dtype =
      FromGe(is_type ? static_cast<ge::DataType>(number) : ge::DT_UNDEFINED);
  if (dtype.ok()) return *dtype;
  Fail(Invalid("{} is {}, which is no ge::DataType that a tensor can have", name, number)
           .Fix("set it to a constant such as ge::DT_FLOAT"));
  return DType::kF32;
}

Value* Lowering::IndexList(Value* value) {
  Value* wide = Cast(value, DType::kI64);
  return wide->shape().rank() == 1 ? wide : Op("Reshape", {wide, Ints({-1})});
}

Value* Lowering::AlongChannels(Value* vector, Value* x, bool is_channels_last) {
  if (is_channels_last || vector->shape().rank() != 1 || RankOf(x) <= 2) return vector;
  Dims dims(RankOf(x) - 1, 1);
  dims[0] = -1;
  return Op("Reshape", {vector, Ints(dims)});
}

Lowerings::Lowerings(std::initializer_list<Row> rows) {
  for (const Row& row : rows) Rules().emplace(row.type, row.rule);
}

LoweringRule FindLowering(std::string_view type) {
  const auto found = Rules().find(type);
  return found == Rules().end() ? nullptr : found->second;
}

}  // namespace openatc
