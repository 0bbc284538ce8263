#include "opp/quantize/level_attrs.h"

#include <string>

#include "register/definition/reg_op.h"

namespace openatc {
namespace {

std::string ScaleName(std::string_view port) { return std::string(port) + "_scale"; }
std::string ZeroPointName(std::string_view port) { return std::string(port) + "_zero_point"; }

Result<int32_t> LevelOf(const Attributes& attrs, std::string_view name, int32_t least = 0) {
  const int64_t level = attrs.Int(name);
  if (level >= least && level <= kHighestLevel) return static_cast<int32_t>(level);
  return Invalid("{} is {}, which is outside [{}, {}]", name, level, least, kHighestLevel);
}

}  // namespace

void InputLevelAttrs(OpDeclaration& op, std::string_view port) {
  op.Attr(ScaleName(port), AttrKind::kFloat, 1.0).Attr(ZeroPointName(port), AttrKind::kInt, 0);
}

Result<Quantization> InputLevelsOf(const Attributes& attrs, std::string_view port) {
  ASSIGN_OR_RETURN(const int32_t zero_point, LevelOf(attrs, ZeroPointName(port)));
  return Quantization{.scale = attrs.Float(ScaleName(port)), .zero_point = zero_point};
}

void SetInputLevels(Attributes& attrs, std::string_view port, const Quantization& q) {
  attrs.Set(ScaleName(port), q.scale);
  attrs.Set(ZeroPointName(port), q.zero_point);
}

void OutputLevelAttrs(OpDeclaration& op) {
  InputLevelAttrs(op, "y");
  op.ATTR(y_low, Int, 0).ATTR(y_high, Int, kHighestLevel);
}

Result<Quantization> OutputLevelsOf(const Attributes& attrs) {
  ASSIGN_OR_RETURN(Quantization q, InputLevelsOf(attrs, "y"));
  ASSIGN_OR_RETURN(q.low, LevelOf(attrs, "y_low"));
  ASSIGN_OR_RETURN(q.high, LevelOf(attrs, "y_high", q.low));
  return q;
}

void SetOutputLevels(Attributes& attrs, const Quantization& q) {
  SetInputLevels(attrs, "y", q);
  attrs.Set("y_low", q.low);
  attrs.Set("y_high", q.high);
}

void BinaryLevelAttrs(OpDeclaration& op) {
  InputLevelAttrs(op, "a");
  InputLevelAttrs(op, "b");
  OutputLevelAttrs(op);
}

Result<BinaryQuantization> BinaryLevelsOf(const Attributes& attrs) {
  BinaryQuantization q;
  ASSIGN_OR_RETURN(q.a, InputLevelsOf(attrs, "a"));
  ASSIGN_OR_RETURN(q.b, InputLevelsOf(attrs, "b"));
  ASSIGN_OR_RETURN(q.y, OutputLevelsOf(attrs));
  return q;
}

void SetBinaryLevels(Attributes& attrs, const BinaryQuantization& q) {
  SetInputLevels(attrs, "a", q.a);
  SetInputLevels(attrs, "b", q.b);
  SetOutputLevels(attrs, q.y);
}

}  // namespace openatc
