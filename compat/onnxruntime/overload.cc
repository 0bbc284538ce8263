#include "compat/onnxruntime/overload.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <set>
#include <stdexcept>
#include <utility>

namespace openatc::onnxruntime {
namespace {

size_t SizeAtVersion(uint32_t version) {
  if (version < 8) return offsetof(OrtCustomOp, input_arity);
  if (version < 14) return offsetof(OrtCustomOp, input_memory_type);
  if (version < 16) return offsetof(OrtCustomOp, create_v2);
  if (version < 17) return offsetof(OrtCustomOp, infer_shapes);
  return version < 18 ? offsetof(OrtCustomOp, get_in_place) : sizeof(OrtCustomOp);
}

using PortQuery = int (*)(const OrtCustomOp*, size_t);
using Query = int (*)(const OrtCustomOp*);

Ports ReadPorts(const OrtCustomOp* op, size_t count, PortQuery type, PortQuery arity, Query least,
                Query are_alike) {
  if (count > 0 && type == nullptr) throw std::invalid_argument("its ports have no types");
  Ports side;
  for (size_t i = 0; i < count; ++i) {
    const int dtype = type(op, i);
    const int kind = arity == nullptr ? 0 : arity(op, i);  // numbered as openatc_arity is
    if (dtype < 0 || dtype > OPENATC_F6E3M2 || kind < 0 || kind > OPENATC_DYNAMIC ||
        side.is_variadic()) {
      throw std::invalid_argument(
          "a port is of an unknown type or kind, or follows a variadic one");
    }
    side.ports.push_back({static_cast<openatc_dtype>(dtype), static_cast<openatc_arity>(kind)});
  }
  if (!side.is_variadic()) return side;
  side.least = least == nullptr ? 1 : std::max(least(op), 0);
  side.are_alike = are_alike == nullptr || are_alike(op) != 0;
  return side;
}

// Each of these gives the reason against, or nothing.

std::string CheckOrigin(const Overload& overload, std::string_view origin) {
  const size_t end = origin.rfind("::", origin.rfind("::") - 1);
  const std::string_view domain = origin.substr(0, end);
  // openatc.ops calls an operator by its name alone.
  if (end == std::string_view::npos || domain == "openatc") return "";
  if (domain != (overload.domain.empty() ? "ai.onnx" : overload.domain)) {
    return fmt::format("it is for the domain \"{}\", not \"{}\"", overload.domain, domain);
  }
  const int64_t opset = std::strtoll(origin.data() + end + 2, nullptr, 10);
  if (opset >= overload.first_opset && opset <= overload.last_opset) return "";
  return fmt::format("it is for opsets {} to {}, not {}", overload.first_opset, overload.last_opset,
                     opset);
}

std::string CheckCount(const Ports& side, size_t count, const char* what) {
  size_t least = 0;
  for (size_t i = 0; i < side.ports.size(); ++i) {
    if (side.ports[i].arity == OPENATC_REQUIRED) least = i + 1;
    if (side.ports[i].arity == OPENATC_DYNAMIC && side.least > 0) least = i + side.least;
  }
  if (count < least) return fmt::format("it needs {} {}, not {}", least, what, count);
  if (side.is_variadic() || count <= side.ports.size()) return "";
  return fmt::format("it has at most {} {}, not {}", side.ports.size(), what, count);
}

std::string CheckInputs(const Ports& side, const openatc_context* node) {
  for (size_t i = 0; i < CountInputs(node); ++i) {
    const Port& port = *side.At(i);
    const openatc_operand* input = openatc_context_input(node, i);
    if (input == nullptr && port.arity == OPENATC_OPTIONAL) continue;
    if (input == nullptr) return fmt::format("it needs input {}", i);
    openatc_dtype wanted = port.dtype;
    if (wanted == OPENATC_UNDEFINED && i >= side.ports.size() && side.are_alike) {
      wanted = openatc_context_input(node, i - 1)->dtype;
    }
    if (wanted != OPENATC_UNDEFINED && wanted != input->dtype) {
      return fmt::format("its input {} has ONNX's element type {}, not {}", i, int{wanted},
                         int{input->dtype});
    }
    if (ElementSize(input->dtype) == 0)
      return fmt::format("input {} has elements of under a byte", i);
  }
  return "";
}

std::string CheckNode(const Overload& overload, const openatc_context* node) {
  std::string reason = CheckCount(overload.inputs, CountInputs(node), "inputs");
  if (reason.empty())
    reason = CheckCount(overload.outputs, openatc_context_num_outputs(node), "outputs");
  return reason.empty() ? CheckInputs(overload.inputs, node) : reason;
}

}  // namespace

const Port* Ports::At(size_t index) const {
  if (index < ports.size()) return &ports[index];
  return is_variadic() ? &ports.back() : nullptr;
}

Overload::Overload(const OrtCustomOp& given, std::string domain)
    : self(&given), calls(), domain(std::move(domain)) {
  std::memcpy(&calls, &given, SizeAtVersion(given.version));
  if (!calls.num_inputs || !calls.num_outputs || (!calls.create && !calls.create_v2) ||
      (!calls.compute && !calls.compute_v2)) {
    throw std::invalid_argument("it lacks a function that every OrtCustomOp has");
  }
  first_opset = calls.first_opset == nullptr ? 1 : calls.first_opset(self);
  last_opset = calls.last_opset == nullptr ? INT_MAX : calls.last_opset(self);
  inputs = ReadPorts(self, calls.num_inputs(self), calls.input_type, calls.input_arity,
                     calls.least_variadic_inputs, calls.are_variadic_inputs_alike);
  outputs = ReadPorts(self, calls.num_outputs(self), calls.output_type, calls.output_arity,
                      calls.least_variadic_outputs, calls.are_variadic_outputs_alike);
}

const Overload& ChooseOverload(const std::vector<Overload>& overloads,
                               const openatc_context* node) {
  const Overload* best = nullptr;
  std::set<std::string> other_origins;
  std::set<std::string> misfits;
  for (const Overload& overload : overloads) {
    if (std::string reason = CheckOrigin(overload, openatc_context_origin(node)); !reason.empty()) {
      other_origins.insert(std::move(reason));
    } else if (reason = CheckNode(overload, node); !reason.empty()) {
      misfits.insert(std::move(reason));
    } else if (best == nullptr || overload.first_opset > best->first_opset) {
      best = &overload;
    }
  }
  if (best != nullptr) return *best;
  throw std::invalid_argument(
      fmt::format("the library's operator does not fit the node: {}",
                  fmt::join(misfits.empty() ? other_origins : misfits, "; ")));
}

}  // namespace openatc::onnxruntime
