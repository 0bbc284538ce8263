// Shape rules that follow the elements of small integer tensors, with which exporters compute
// shapes. An element that is not certain becomes unknown.
#pragma once

#include "register/definition/infer.h"

namespace openatc {

// One element of the result, from one of each input.
using ElementRule = Dim (*)(ArrayRef<Dim> x, const InferContext& c);

// Broadcasts the inputs' shapes and, where their elements are known, applies `rule` to them.
Status BroadcastElements(InferContext& c, ElementRule rule);

template <ElementRule kRule>
Status Following(InferContext& c) {
  return BroadcastElements(c, kRule);
}

// A bool: 1 or 0 where one of the two is proven.
Dim Truth(bool provably_true, bool provably_false);
// The quotient, rounded toward zero.
Dim TruncatedDiv(Dim a, Dim b);

}  // namespace openatc
