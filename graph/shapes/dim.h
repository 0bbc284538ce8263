// One size, or one element of a small integer tensor, as far as it is known.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace openatc {

struct DimExpr;

// A constant, an expression over the names of free input dims, or unknown. Names stand for values
// that are not negative. Expressions are kept in a normal form, so that `2*n` equals `n+n`.
// Arithmetic on an unknown, overflow and division by zero all give unknown.
class Dim {
 public:
  constexpr Dim(int64_t value = 0) : value_(value) {}
  static Dim Named(std::string_view name);
  static Dim Unknown();
  // Reads what ToString writes, from the start of `text`, and advances `text` past it.
  static Result<Dim> Parse(std::string_view& text);

  bool is_constant() const { return expr_ == nullptr; }
  bool is_unknown() const;
  int64_t value() const {
    CHECK_THAT(is_constant());
    return value_;
  }
  // The name, if this is a bare name; otherwise empty.
  std::string_view name() const;
  // "3", "?", "12*batch+1", "min(n,512)".
  std::string ToString() const;

  // Provably equal: false when either is unknown. So `!=` does not prove a difference.
  friend bool operator==(Dim a, Dim b) {
    return a.expr_ == b.expr_ && a.value_ == b.value_ && (a.is_constant() || !a.is_unknown());
  }

 private:
  friend struct DimExpr;
  int64_t value_ = 0;
  const DimExpr* expr_ = nullptr;  // interned, and never freed
};

Dim operator+(Dim a, Dim b);
Dim operator-(Dim a, Dim b);
Dim operator*(Dim a, Dim b);
Dim FloorDiv(Dim a, Dim b);
Dim CeilDiv(Dim a, Dim b);
Dim Min(Dim a, Dim b);
Dim Max(Dim a, Dim b);
// The size that `a` and `b` broadcast to; nothing if they provably do not.
std::optional<Dim> BroadcastDims(Dim a, Dim b);
// The better known of two dims that must be equal.
Dim Merge(Dim a, Dim b);

bool ProvablyDiffer(Dim a, Dim b);
bool ProvablyAtLeast(Dim a, Dim b);

}  // namespace openatc

template <>
struct fmt::formatter<openatc::Dim> : openatc::ToStringFormatter {};
