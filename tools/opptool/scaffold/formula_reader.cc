// Reads the formula in a dim's name.
#include <llvm/ADT/StringExtras.h>

#include <numeric>
#include <utility>

#include "tools/opptool/scaffold/formula.h"

namespace openatc::scaffold {
namespace {

using Kind = Formula::Kind;
using llvm::StringRef;

// These bound the recursion, and what powers and fractions multiply out to.
constexpr size_t kLongestText = 1000;
constexpr size_t kMostTerms = 300;
constexpr int64_t kHighestPower = 4;

size_t CountTerms(const Formula& formula) {
  size_t count = 1;
  for (const Formula& operand : formula.operands) count += CountTerms(operand);
  return count;
}

// SymPy divides exactly, and rounds afterwards.
struct Fraction {
  Formula Floor() const { return top / bottom; }
  Formula Ceiling() const { return (top + (bottom - Formula::Number(1))) / bottom; }

  Formula top;
  Formula bottom = Formula::Number(1);
};

Fraction Sum(const Fraction& a, const Fraction& b, bool subtracts) {
  const bool is_alike = a.bottom == b.bottom;
  const Formula left = is_alike ? a.top : a.top * b.bottom;
  const Formula right = is_alike ? b.top : b.top * a.bottom;
  return {subtracts ? left - right : left + right, is_alike ? a.bottom : a.bottom * b.bottom};
}

Fraction Product(const Fraction& a, const Fraction& b) {
  return {a.top * b.top, a.bottom * b.bottom};
}

Fraction Quotient(const Fraction& a, const Fraction& b) { return Product(a, {b.bottom, b.top}); }

// By Python's precedence. After a mistake it reads no further.
class Reader {
 public:
  explicit Reader(StringRef text) : rest_(text) {}

  std::optional<Formula> Read() {
    if (rest_.size() > kLongestText) return std::nullopt;
    const Fraction value = ReadSum();
    return is_sound_ && rest_.trim().empty() ? std::optional(value.Floor()) : std::nullopt;
  }

 private:
  bool Take(StringRef word) {
    rest_ = rest_.ltrim();
    return is_sound_ && rest_.consume_front(word);
  }

  Fraction Checked(Fraction value) {
    is_sound_ &= CountTerms(value.top) + CountTerms(value.bottom) <= kMostTerms;
    return is_sound_ ? std::move(value) : Fraction();
  }

  Fraction OfWholes(Kind kind, const Fraction& a, const Fraction& b) {
    is_sound_ &= a.bottom == Formula::Number(1) && b.bottom == Formula::Number(1);
    return Checked({Formula::Of(kind, a.top, b.top)});
  }

  Fraction ReadSum() {
    Fraction value = ReadProduct();
    while (true) {
      const bool subtracts = Take("-");
      if (!subtracts && !Take("+")) return value;
      value = Checked(Sum(value, ReadProduct(), subtracts));
    }
  }

  Fraction ReadProduct() {
    Fraction value = ReadPower();
    while (true) {
      if (Take("//")) {
        value = Checked({Quotient(value, ReadPower()).Floor()});
      } else if (Take("/")) {
        value = Checked(Quotient(value, ReadPower()));
      } else if (Take("*")) {
        value = Checked(Product(value, ReadPower()));
      } else if (Take("%")) {
        value = OfWholes(Kind::kModulo, value, ReadPower());
      } else {
        return value;
      }
    }
  }

  Fraction ReadPower() {
    if (Take("-")) return Checked(Sum({Formula::Number(0)}, ReadPower(), /*subtracts=*/true));
    const Fraction base = ReadAtom();
    if (!Take("**")) return base;
    int64_t power = 0;
    is_sound_ &= !rest_.consumeInteger(10, power) && power >= 1 && power <= kHighestPower;
    Fraction value = base;
    while (is_sound_ && --power > 0) value = Checked(Product(value, base));
    return value;
  }

  Fraction ReadAtom() {
    if (Take("(")) {
      Fraction value = ReadSum();
      is_sound_ &= Take(")");
      return value;
    }
    const StringRef word =
        rest_.take_while([](char c) { return llvm::isAlnum(c) || c == '_' || c == '.'; });
    rest_ = rest_.drop_front(word.size());
    is_sound_ &= !word.empty();
    if (!is_sound_) return {};
    if (llvm::isDigit(word[0])) return ReadNumber(word);
    if (!Take("(")) return {{.kind = Kind::kName, .name = word.str()}};
    std::vector<Fraction> arguments = {ReadSum()};
    while (Take(",")) arguments.push_back(ReadSum());
    is_sound_ &= Take(")");
    return Checked(Call(word.lower(), arguments));
  }

  Fraction ReadNumber(StringRef word) {
    constexpr size_t kMostDigits = 18;
    const auto [whole, all_decimals] = word.split('.');
    const StringRef decimals = all_decimals.rtrim('0');
    int64_t top = 0;
    int64_t bottom = 1;
    is_sound_ &= whole.size() + decimals.size() <= kMostDigits &&
                 llvm::to_integer(whole.str() + decimals.str(), top, 10);
    for (size_t i = 0; is_sound_ && i < decimals.size(); ++i) bottom *= 10;
    const int64_t common = std::gcd(top, bottom);
    return {Formula::Number(top / common), Formula::Number(bottom / common)};
  }

  // "div" is the compiler's own word.
  Fraction Call(const std::string& name, ArrayRef<Fraction> arguments) {
    const auto is = [&](size_t count, std::initializer_list<StringRef> names) {
      return arguments.size() == count && llvm::is_contained(names, name);
    };
    Fraction value = arguments[0];
    if (is(1, {"tofloat", "identity"})) return value;
    if (is(1, {"floor", "floortoint", "trunctoint"})) return {value.Floor()};
    if (is(1, {"ceiling", "ceiltoint"})) return {value.Ceiling()};
    if (is(2, {"inttruediv", "floattruediv"})) return Quotient(value, arguments[1]);
    if (is(2, {"div", "floordiv", "cleandiv"})) return {Quotient(value, arguments[1]).Floor()};
    if (is(2, {"ceildiv"})) return {Quotient(value, arguments[1]).Ceiling()};
    if (is(2, {"mod", "pythonmod"})) return OfWholes(Kind::kModulo, value, arguments[1]);
    is_sound_ &= name == "min" || name == "max";
    for (const Fraction& other : arguments.drop_front()) {
      value = OfWholes(name == "min" ? Kind::kMin : Kind::kMax, value, other);
    }
    return value;
  }

  StringRef rest_;
  bool is_sound_ = true;
};

}  // namespace

Formula FormulaOf(Dim dim) {
  if (dim.is_constant()) return dim.value() >= 0 ? Formula::Number(dim.value()) : Formula();
  if (dim.is_unknown()) return {};
  const std::string text = dim.name().empty() ? dim.ToString() : std::string(dim.name());
  std::optional<Formula> formula = Reader(text).Read();
  // A free dim that is called "2" is no number.
  if (formula && formula->kind != Kind::kNumber) return *std::move(formula);
  return {.kind = Kind::kName, .name = text};
}

}  // namespace openatc::scaffold
