// A library may add several OrtCustomOp of one name, for other domains, opsets or element types.
#pragma once

#include <string>
#include <vector>

#include "compat/onnxruntime/objects.h"

namespace openatc::onnxruntime {

struct Port {
  openatc_dtype dtype;  // OPENATC_UNDEFINED takes any
  openatc_arity arity;
};

struct Ports {
  bool is_variadic() const { return !ports.empty() && ports.back().arity == OPENATC_DYNAMIC; }
  // That of the node's value of this index, or null.
  const Port* At(size_t index) const;

  std::vector<Port> ports;
  // Of the variadic port's values.
  size_t least = 0;
  bool are_alike = true;
};

struct Overload {
  // Throws if the structure is not whole.
  Overload(const OrtCustomOp& given, std::string domain);

  const OrtCustomOp* self;  // for its functions' first argument
  OrtCustomOp calls;        // with null for what its version lacks
  std::string domain;
  int first_opset;
  int last_opset;
  Ports inputs;
  Ports outputs;
};

// The one for this node. Otherwise throws, with the reason against each.
const Overload& ChooseOverload(const std::vector<Overload>& overloads, const openatc_context* node);

}  // namespace openatc::onnxruntime
