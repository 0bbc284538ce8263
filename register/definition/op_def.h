// All that is known of an operator: its ports, attributes, rules and kernel.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graph/ir/ir.h"
#include "register/definition/arity.h"
#include "register/definition/infer.h"
#include "register/definition/kernel.h"

namespace openatc {

struct PortDef {
  std::string name;
  Arity arity = Arity::kRequired;
  // A symbol of the operator ("T") or an element type ("i64"), for a tensor. An empty one takes any
  // value, sequences included, and leaves checks and output types to the rules.
  std::string type;
};

struct AttrDef {
  std::string name;
  AttrKind kind = AttrKind::kInt;
  bool is_required = false;
  std::optional<Attribute> default_value;
};

struct OpDef {
  using Rule = std::function<Status(InferContext&)>;

  // Ports and attributes in one line. A model records it for each custom operator, and loads only
  // against a definition with the same one.
  std::string Signature() const;

  OpSet set = OpSet::kBuiltin;
  std::string name;
  std::string library;  // the plugin that registered it; empty if none did
  std::string doc;      // for people
  // Rises when stored nodes come to mean something else, as with a new packed layout.
  uint32_t version = 1;
  // Those on which it has a kernel, "cpu" included; empty means the CPU alone.
  std::vector<std::string> devices;
  std::vector<PortDef> inputs;
  std::vector<PortDef> outputs;
  // A built-in refuses attributes that it does not declare. A GE operator takes them.
  std::vector<AttrDef> attrs;
  std::vector<std::pair<std::string, TypeSet>> symbols;

  // Runs after the outputs have got the types that their ports imply. It may not need shapes.
  Rule infer_type;
  // Runs only when every tensor input has a rank, unless `accepts_unranked`.
  Rule infer_shape;
  // Runs last in the compiler, and may leave attributes on the node for `make_state` to read.
  std::function<Status(Node&)> compile;
  // Runs once for each node as a session opens. The result outlives changes of shape.
  std::function<Result<std::shared_ptr<void>>(const Node&)> make_state;
  std::function<std::unique_ptr<Kernel>()> make_kernel;

  bool is_pure = false;  // equal inputs give equal outputs: it may be folded, merged or dropped
  bool accepts_unranked = false;
  bool sizes_outputs = false;  // the kernel makes the outputs whose shapes the rule leaves open
  bool is_view = false;        // output 0 is input 0 under another shape; there is no kernel
  bool via_float = false;      // the kernel never sees half floats: Builder casts around the node
  // Each output element depends only on the same element of the broadcast inputs.
  bool is_elementwise = false;
  // Its floats come out as they went in, and where they go does not depend on them.
  bool moves_data = false;
  // A small change in a float input makes only a small one in each output.
  bool is_continuous = false;
  bool picks_from_input = false;  // it reads no more of input 0 than it writes
  // Its work grows faster than its data, or with an attribute, and its kernel does not report it.
  bool has_unbounded_work = false;
  // Inputs whose memory output 0 may take over, when they have its dims and element size.
  std::vector<int> in_place_inputs;
};

}  // namespace openatc
