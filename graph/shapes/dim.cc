// A symbolic dim is a polynomial with integer coefficients over atoms: names, and the operations
// that a polynomial cannot express. Atoms and polynomials are interned by their text, so equality
// is a comparison of pointers.
#include "graph/shapes/dim.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <mutex>
#include <numeric>
#include <unordered_map>
#include <vector>

#include "base/fork_safe_mutex.h"
#include "base/quote.h"
#include "graph/shapes/dim_hints.h"
#include "graph/shapes/dim_names.h"
#include "graph/shapes/dim_range.h"

namespace openatc {
namespace {

// Larger expressions become unknown, so that a chain of nodes cannot grow one without bound.
constexpr size_t kMaxTextLength = 1000;
// No tensor is this long, so an offset beyond it decides a comparison: INT64_MAX means "the end".
constexpr int64_t kBeyondAnySize = int64_t{1} << 53;

enum class AtomKind : uint8_t { kName, kDiv, kMin, kMax, kBroadcast };
constexpr std::string_view kFunctionNames[] = {"", "div", "min", "max", "broadcast"};

struct Atom {
  AtomKind kind;
  std::string name;
  Dim left, right;
  bool is_non_negative;
  std::string text;
};

using Monomial = std::vector<const Atom*>;  // sorted by text; empty for the constant term

bool AtomBefore(const Atom* a, const Atom* b) { return a->text < b->text; }

// Highest degree first. Multiplication keeps this order, which long division relies on.
struct MonomialOrder {
  bool operator()(const Monomial& a, const Monomial& b) const {
    if (a.size() != b.size()) return a.size() > b.size();
    return std::lexicographical_compare(a.begin(), a.end(), b.begin(), b.end(), AtomBefore);
  }
};

using Polynomial = std::map<Monomial, int64_t, MonomialOrder>;

template <typename T>
const T* Intern(T value) {
  static auto& table = *new std::unordered_map<std::string, T>;
  const std::lock_guard lock(ForkSafeMutex<T>());
  std::string key = value.text;
  return &table.try_emplace(std::move(key), std::move(value)).first->second;
}

}  // namespace

// The terms of a dim other than its constant, which the Dim holds itself.
struct DimExpr {
  Polynomial terms;
  std::string text;

  static const DimExpr* Unknown() {
    static const DimExpr* const kUnknown = new DimExpr{{}, "?"};
    return kUnknown;
  }
  static const DimExpr* Of(Dim dim) { return dim.expr_; }
  static int64_t OffsetOf(Dim dim) { return dim.value_; }
  static Dim Make(const DimExpr* expr, int64_t offset) {
    Dim dim(offset);
    dim.expr_ = expr;
    return dim;
  }
};

namespace {

Polynomial Expand(Dim dim) {
  Polynomial polynomial = dim.is_constant() ? Polynomial() : DimExpr::Of(dim)->terms;
  if (DimExpr::OffsetOf(dim) != 0) polynomial[{}] = DimExpr::OffsetOf(dim);
  return polynomial;
}

Dim Collect(const Polynomial& polynomial) {
  DimExpr expr;
  int64_t offset = 0;
  for (const auto& [monomial, coefficient] : polynomial) {
    if (monomial.empty()) offset = coefficient;
    if (monomial.empty() || coefficient == 0) continue;
    expr.terms.emplace(monomial, coefficient);
    if (coefficient > 0 && !expr.text.empty()) expr.text += '+';
    if (coefficient != 1) expr.text += fmt::format("{}*", coefficient);
    for (const Atom* atom : monomial) expr.text += atom->text + '*';
    expr.text.pop_back();
  }
  if (expr.terms.empty()) return offset;
  if (expr.text.size() > kMaxTextLength) return Dim::Unknown();
  return DimExpr::Make(Intern(std::move(expr)), offset);
}

Dim Term(const Monomial& monomial, int64_t coefficient) {
  return Collect({{monomial, coefficient}});
}

// The atom that `dim` is, give or take its constant.
const Atom* LoneAtom(Dim dim) {
  if (dim.is_constant() || DimExpr::Of(dim)->terms.size() != 1) return nullptr;
  const auto& [monomial, coefficient] = *DimExpr::Of(dim)->terms.begin();
  return coefficient == 1 && monomial.size() == 1 ? monomial[0] : nullptr;
}

const Atom* AtomIf(Dim dim, AtomKind kind) {
  const Atom* atom = LoneAtom(dim);
  return atom != nullptr && atom->kind == kind && DimExpr::OffsetOf(dim) == 0 ? atom : nullptr;
}

bool IsNonNegative(Dim dim) {
  if (dim.is_unknown() || DimExpr::OffsetOf(dim) < 0) return false;
  if (dim.is_constant() || DimExpr::OffsetOf(dim) >= kBeyondAnySize) return true;
  for (const auto& [monomial, coefficient] : DimExpr::Of(dim)->terms) {
    if (coefficient < 0) return false;
    for (const Atom* atom : monomial) {
      if (!atom->is_non_negative) return false;
    }
  }
  return true;
}

Dim Apply(AtomKind kind, Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown()) return Dim::Unknown();
  if (kind != AtomKind::kDiv && b.ToString() < a.ToString()) std::swap(a, b);
  const bool is_non_negative = kind == AtomKind::kBroadcast ||
                               (kind == AtomKind::kMax ? IsNonNegative(a) || IsNonNegative(b)
                                                       : IsNonNegative(a) && IsNonNegative(b));
  std::string text = fmt::format("{}({},{})", kFunctionNames[static_cast<int>(kind)], a, b);
  if (text.size() > kMaxTextLength) return Dim::Unknown();
  return Term({Intern(Atom{kind, "", a, b, is_non_negative, std::move(text)})}, 1);
}

int64_t FloorDivInts(int64_t a, int64_t b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }

// a / b by long division, if it leaves no remainder.
std::optional<Dim> DivideExactly(Dim a, Dim b) {
  const auto [divisor, divisor_coefficient] = *Expand(b).begin();
  Dim quotient = 0;
  while (a != 0) {
    if (a.is_unknown()) return std::nullopt;
    const auto [leading, coefficient] = *Expand(a).begin();
    Monomial rest;
    std::set_difference(leading.begin(), leading.end(), divisor.begin(), divisor.end(),
                        std::back_inserter(rest), AtomBefore);
    if (rest.size() + divisor.size() != leading.size() || coefficient == INT64_MIN ||
        coefficient % divisor_coefficient != 0) {
      return std::nullopt;
    }
    const Dim step = Term(rest, coefficient / divisor_coefficient);
    quotient = quotient + step;
    a = a - step * b;
  }
  return quotient;
}

Dim DivideByPositive(Dim a, int64_t divisor) {
  Polynomial whole;
  Polynomial rest;
  int64_t common = divisor;
  for (const auto& [monomial, coefficient] : Expand(a)) {
    if (coefficient == INT64_MIN) return Dim::Unknown();
    if (monomial.empty() || coefficient % divisor == 0) {
      whole[monomial] = FloorDivInts(coefficient, divisor);
      const int64_t remainder = coefficient % divisor;
      if (monomial.empty()) rest[monomial] = remainder < 0 ? remainder + divisor : remainder;
    } else {
      rest[monomial] = coefficient;
      common = std::gcd(common, coefficient);
    }
  }
  for (auto& [monomial, coefficient] : rest) coefficient /= common;
  const Dim remainder = Collect(rest);
  if (remainder.is_constant()) return Collect(whole);
  divisor /= common;
  // Strided layers nest: (x / c + k) / d is (x + k * c) / (c * d).
  const Atom* inner = LoneAtom(remainder);
  if (inner != nullptr && inner->kind == AtomKind::kDiv && inner->right.is_constant() &&
      inner->right.value() > 0) {
    return Collect(whole) + FloorDiv(inner->left + DimExpr::OffsetOf(remainder) * inner->right,
                                     inner->right * divisor);
  }
  return Collect(whole) + Apply(AtomKind::kDiv, remainder, divisor);
}

// Whether broadcasting `a` with `b` can only give `a`.
bool Absorbs(Dim a, Dim b) {
  if (a == b || b == 1) return true;
  if (const Atom* atom = AtomIf(a, AtomKind::kBroadcast)) {
    if (Absorbs(atom->left, b) || Absorbs(atom->right, b)) return true;
  }
  // A table cut to a length: min(a, c) is 1 when a is, so a is never the one that is stretched.
  const Atom* atom = AtomIf(b, AtomKind::kMin);
  return atom != nullptr && ((atom->left == a && ProvablyAtLeast(atom->right, 1)) ||
                             (atom->right == a && ProvablyAtLeast(atom->left, 1)));
}

bool AtLeast(Dim a, Dim b, int depth) {
  if (a.is_unknown() || b.is_unknown()) return false;
  if (a.is_constant() && b.is_constant()) return a.value() >= b.value();
  const Dim difference = a - b;
  if (difference.is_unknown()) {
    return DimExpr::OffsetOf(a) / 2 - DimExpr::OffsetOf(b) / 2 >= kBeyondAnySize;
  }
  if (IsNonNegative(difference)) return true;
  if (depth-- == 0) return false;
  if (const Atom* min = AtomIf(b, AtomKind::kMin)) {
    if (AtLeast(a, min->left, depth) || AtLeast(a, min->right, depth)) return true;
  }
  if (const Atom* max = AtomIf(a, AtomKind::kMax)) {
    return AtLeast(max->left, b, depth) || AtLeast(max->right, b, depth);
  }
  return false;
}

Dim Call(AtomKind function, Dim a, Dim b) {
  if (function == AtomKind::kDiv) return FloorDiv(a, b);
  if (function == AtomKind::kBroadcast) return BroadcastDims(a, b).value_or(Dim::Unknown());
  return function == AtomKind::kMin ? Min(a, b) : Max(a, b);
}

// A bound on the magnitude of a known dim.
double Reach(Dim dim) {
  constexpr double kMostElements = 0x1p40;
  double sum = 0;
  for (const auto& [monomial, coefficient] : Expand(dim)) {
    double product = std::fabs(static_cast<double>(coefficient));
    std::set<std::string> names;
    for (const Atom* atom : monomial) {
      const bool is_first = names.empty();
      std::set<std::string> own = NamesIn(Term({atom}, 1));
      names.merge(own);  // which leaves those that come twice
      const double reach = atom->kind == AtomKind::kName
                               ? kMostElements
                               : std::max(Reach(atom->left), Reach(atom->right));
      product *= is_first || !own.empty() ? reach : reach / kMostElements;
    }
    sum += product;
  }
  return sum;
}

class DimParser {
 public:
  explicit DimParser(std::string_view& text) : text_(text) {}

  Result<Dim> Sum(int depth) {
    if (depth > kMaxDepth) return Invalid("a dim is nested too deeply");
    Dim sum = 0;
    do {
      Dim product = 1;
      do {
        ASSIGN_OR_RETURN(const Dim factor, Factor(depth));
        product = product * factor;
      } while (Eat('*'));
      sum = sum + product;
    } while (Eat('+') || text_.starts_with('-'));  // a minus belongs to the next coefficient
    return sum;
  }

 private:
  static constexpr int kMaxDepth = kMaxTextLength / 4;

  bool Eat(char c) {
    if (!text_.starts_with(c)) return false;
    text_.remove_prefix(1);
    return true;
  }

  Result<Dim> Factor(int depth) {
    if (Eat('?')) return Dim::Unknown();
    int64_t number = 0;
    const auto [end, error] = std::from_chars(text_.data(), text_.data() + text_.size(), number);
    if (error == std::errc()) {
      text_.remove_prefix(end - text_.data());
      return number;
    }
    const Result<std::string> name = ParseName(text_);
    if (!name.ok()) return Invalid("expected a dim: a number, a name or ?");
    if (!Eat('(')) return Dim::Named(*name);
    ASSIGN_OR_RETURN(const Dim a, Sum(depth + 1));
    if (!Eat(',')) return Invalid("expected a comma in {}()", *name);
    ASSIGN_OR_RETURN(const Dim b, Sum(depth + 1));
    if (!Eat(')')) return Invalid("expected the end of {}()", *name);
    const auto* function = std::find(kFunctionNames + 1, std::end(kFunctionNames), *name);
    if (function == std::end(kFunctionNames))
      return Invalid("{}() is not a function of dims", *name);
    return Call(static_cast<AtomKind>(function - kFunctionNames), a, b);
  }

  std::string_view& text_;
};

}  // namespace

Dim DimHints::Apply(Dim dim) const {
  if (sizes.empty() || dim.is_unknown()) return dim;
  const auto value_of = [&](const Atom& atom) -> Dim {
    if (atom.kind != AtomKind::kName) return Call(atom.kind, Apply(atom.left), Apply(atom.right));
    const auto found = sizes.find(atom.name);
    return found != sizes.end() ? found->second : Dim::Named(atom.name);
  };
  Dim sum = 0;
  for (const auto& [monomial, coefficient] : Expand(dim)) {
    Dim product = coefficient;
    for (const Atom* atom : monomial) product = product * value_of(*atom);
    sum = sum + product;
  }
  return sum;
}

std::set<std::string> NamesIn(Dim dim) {
  std::set<std::string> names;
  if (dim.is_constant()) return names;
  for (const auto& [monomial, coefficient] : DimExpr::Of(dim)->terms) {
    for (const Atom* atom : monomial) {
      if (atom->kind == AtomKind::kName) names.insert(atom->name);
      names.merge(NamesIn(atom->left));
      names.merge(NamesIn(atom->right));
    }
  }
  return names;
}

Dim UnlessItWraps(Dim dim) {
  return dim.is_constant() || dim.is_unknown() || Reach(dim) < 0x1p63 ? dim : Dim::Unknown();
}

bool IsZeroWhenever(Dim dim, Dim cause) {
  if (dim == 0 || dim == cause || ProvablyDiffer(cause, 0)) return true;
  if (dim.is_unknown() || cause.is_unknown() || cause == 0) return false;
  if (DivideExactly(dim, cause)) return true;
  const auto follows_from = [&](const Atom* atom) {
    if (atom->kind == AtomKind::kName) return DimHints{{{atom->name, 0}}}.Apply(dim) == 0;
    if (DivideExactly(dim, Term({atom}, 1))) return true;
    // Each of these but a quotient equals one of its operands.
    return atom->kind != AtomKind::kDiv && IsZeroWhenever(dim, atom->left) &&
           IsZeroWhenever(dim, atom->right);
  };
  // A product is 0 where a factor is, and a sum of sizes where all of them are.
  const Polynomial terms = Expand(cause);
  if (terms.size() > 1 && !IsNonNegative(cause)) return false;
  return std::any_of(terms.begin(), terms.end(), [&](const auto& term) {
    return std::all_of(term.first.begin(), term.first.end(), follows_from);
  });
}

Dim Dim::Named(std::string_view name) {
  return Term({Intern(Atom{AtomKind::kName, std::string(name), 0, 0, true, QuoteIfNeeded(name)})},
              1);
}

Dim Dim::Unknown() { return DimExpr::Make(DimExpr::Unknown(), 0); }
Result<Dim> Dim::Parse(std::string_view& text) { return DimParser(text).Sum(0); }
bool Dim::is_unknown() const { return expr_ != nullptr && expr_ == DimExpr::Unknown(); }

std::string_view Dim::name() const {
  const Atom* atom = AtomIf(*this, AtomKind::kName);
  return atom != nullptr ? atom->name : std::string_view();
}

std::string Dim::ToString() const {
  if (is_constant()) return std::to_string(value_);
  return value_ == 0 ? expr_->text : fmt::format("{}{:+}", expr_->text, value_);
}

Dim operator+(Dim a, Dim b) {
  int64_t offset = 0;
  if (a.is_unknown() || b.is_unknown() ||
      __builtin_add_overflow(DimExpr::OffsetOf(a), DimExpr::OffsetOf(b), &offset)) {
    return Dim::Unknown();
  }
  if (a.is_constant() || b.is_constant()) {
    return DimExpr::Make(DimExpr::Of(a.is_constant() ? b : a), offset);
  }
  Polynomial sum = Expand(a);
  for (const auto& [monomial, coefficient] : Expand(b)) {
    int64_t& total = sum[monomial];
    if (__builtin_add_overflow(total, coefficient, &total)) return Dim::Unknown();
  }
  return Collect(sum);
}

Dim operator-(Dim a, Dim b) { return a + b * -1; }

Dim operator*(Dim a, Dim b) {
  if (a.is_constant() && b.is_constant()) {
    int64_t product = 0;
    return __builtin_mul_overflow(a.value(), b.value(), &product) ? Dim::Unknown() : product;
  }
  if (a == 0 || b == 0) return 0;
  if (a.is_unknown() || b.is_unknown()) return Dim::Unknown();
  if (a == 1 || b == 1) return a == 1 ? b : a;
  Polynomial product;
  const Polynomial right_terms = Expand(b);
  for (const auto& [left, left_coefficient] : Expand(a)) {
    for (const auto& [right, right_coefficient] : right_terms) {
      Monomial monomial;
      std::merge(left.begin(), left.end(), right.begin(), right.end(), std::back_inserter(monomial),
                 AtomBefore);
      int64_t coefficient = 0;
      int64_t& total = product[monomial];
      if (__builtin_mul_overflow(left_coefficient, right_coefficient, &coefficient) ||
          __builtin_add_overflow(total, coefficient, &total)) {
        return Dim::Unknown();
      }
    }
  }
  return Collect(product);
}

Dim FloorDiv(Dim a, Dim b) {
  if (a.is_unknown() || b.is_unknown() || b == 0) return Dim::Unknown();
  if (b == -1) return a * -1;
  if (a.is_constant() && b.is_constant()) return FloorDivInts(a.value(), b.value());
  if (b.is_constant()) {
    return b.value() > 0 ? DivideByPositive(a, b.value()) : FloorDiv(a * -1, b * -1);
  }
  if (const std::optional<Dim> quotient = DivideExactly(a, b)) return *quotient;
  return Apply(AtomKind::kDiv, a, b);
}

Dim CeilDiv(Dim a, Dim b) {
  if (!a.is_constant() && ProvablyAtLeast(b, 1) && b.is_constant()) return FloorDiv(a + (b - 1), b);
  return FloorDiv(a * -1, b) * -1;
}

Dim Min(Dim a, Dim b) {
  if (ProvablyAtLeast(a, b)) return b;
  return ProvablyAtLeast(b, a) ? a : Apply(AtomKind::kMin, a, b);
}

Dim Max(Dim a, Dim b) {
  if (ProvablyAtLeast(a, b)) return a;
  return ProvablyAtLeast(b, a) ? b : Apply(AtomKind::kMax, a, b);
}

std::optional<Dim> BroadcastDims(Dim a, Dim b) {
  if (Absorbs(a, b)) return a;
  if (Absorbs(b, a)) return b;
  if (a.is_constant() && b.is_constant()) return std::nullopt;
  if (a.is_constant() || b.is_constant()) return a.is_constant() ? a : b;
  return Apply(AtomKind::kBroadcast, a, b);
}

Dim Merge(Dim a, Dim b) {
  if (a.is_constant() || b.is_unknown()) return a;
  if (b.is_constant() || a.is_unknown()) return b;
  return DimExpr::Of(b)->text.size() < DimExpr::Of(a)->text.size() ? b : a;
}

bool ProvablyDiffer(Dim a, Dim b) {
  if (a.is_constant() && b.is_constant()) return a != b;
  return a != b && (ProvablyAtLeast(a, b + 1) || ProvablyAtLeast(b, a + 1));
}

bool ProvablyAtLeast(Dim a, Dim b) { return AtLeast(a, b, /*depth=*/3); }

}  // namespace openatc
