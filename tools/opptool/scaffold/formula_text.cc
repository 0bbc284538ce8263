#include "tools/opptool/scaffold/formula_text.h"

namespace openatc::scaffold {
namespace {

using Kind = Formula::Kind;

enum Binding : uint8_t { kChoice, kSum, kProduct, kAtom };

class Writer {
 public:
  Writer(const OperatorSpec& op, const Notation& notation) : op_(op), notation_(notation) {}

  // In parentheses if it binds less tightly than `least`.
  std::string Write(const Formula& f, Binding least = kChoice) const {
    const auto infix = [&](std::string_view sign, Binding own) {
      const std::string text = fmt::format("{} {} {}", Write(f.operands[0], own), sign,
                                           Write(f.operands[1], static_cast<Binding>(own + 1)));
      return own < least ? "(" + text + ")" : text;
    };
    const auto call = [&](std::string_view function) {
      return fmt::format("{}({}, {})", function, Write(f.operands[0]), Write(f.operands[1]));
    };
    const bool is_python = notation_.is_python;
    switch (f.kind) {
      case Kind::kAdd:
        return infix("+", kSum);
      case Kind::kSubtract:
        return infix("-", kSum);
      case Kind::kMultiply:
        return infix("*", kProduct);
      case Kind::kDivide:
        return is_python ? infix("//", kProduct) : call("FloorDiv");
      case Kind::kModulo:
        return is_python ? infix("%", kProduct) : call("FloorMod");
      case Kind::kMin:
        return call(is_python ? "min" : "std::min<int64_t>");
      case Kind::kMax:
        return call(is_python ? "max" : "std::max<int64_t>");
      case Kind::kByLayout:
        return Choice(f, Write(f.operands[0]), Write(f.operands[1]));
      default:
        return Leaf(f);
    }
  }

  std::string WriteChecked(const Formula& f) const {
    if (f.kind == Kind::kByLayout) {
      return Choice(f, WriteChecked(f.operands[0]), WriteChecked(f.operands[1]));
    }
    if (f.operands.empty()) return Leaf(f);
    Lines dims;
    for (const Formula& leaf : f.Leaves()) {
      if (leaf.kind == Kind::kInputDim) dims.push_back(Leaf(leaf));
    }
    return fmt::format("OutputDim({{{}}}, {})", Join(dims, ", "), Write(f));
  }

 private:
  std::string AttributeAt(int index) const {
    return fmt::format(fmt::runtime(notation_.attribute), fmt::arg("name", op_.attrs[index].name));
  }

  std::string Choice(const Formula& f, const std::string& last, const std::string& first) const {
    const std::string is_last = AttributeAt(f.index);
    return notation_.is_python ? fmt::format("{} if {} else {}", last, is_last, first)
                               : fmt::format("{} ? {} : {}", is_last, last, first);
  }

  std::string Leaf(const Formula& f) const {
    const bool is_python = notation_.is_python;
    switch (f.kind) {
      case Kind::kNumber:
        return std::to_string(f.value);
      case Kind::kInputDim:
        if (f.value == 0 && !notation_.batch.empty()) return std::string(notation_.batch);
        return fmt::format(fmt::runtime(notation_.dim), fmt::arg("input", f.index),
                           fmt::arg("port", op_.inputs[f.index].First()), fmt::arg("axis", f.value),
                           fmt::arg("sample_axis", f.value - 1));
      case Kind::kAttribute:
        return AttributeAt(f.index);
      case Kind::kItem:
      case Kind::kOwnItem:
        return fmt::format(fmt::runtime(is_python ? "{}[{}]" : "Item({}, {})"),
                           AttributeAt(f.index),
                           f.kind == Kind::kItem ? std::to_string(f.value) : "i");
      case Kind::kLength:
        return fmt::format(fmt::runtime(is_python ? "len({})" : "{}.size()"), AttributeAt(f.index));
      case Kind::kCount:
        return "ys_count";
      default:
        return std::string(notation_.open);
    }
  }

  const OperatorSpec& op_;
  const Notation& notation_;
};

}  // namespace

std::string TextOf(const Formula& formula, const OperatorSpec& op, const Notation& notation) {
  return Writer(op, notation).Write(formula);
}

std::string CheckedTextOf(const Formula& formula, const OperatorSpec& op,
                          const Notation& notation) {
  return Writer(op, notation).WriteChecked(formula);
}

}  // namespace openatc::scaffold
