// All that is known of an operator: its ports, attributes, rules and kernels. Every way of writing
// an operator produces one of these, and nothing else describes it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graph/ir/ir.h"
#include "register/definition/arity.h"
#include "register/definition/attr_type.h"
#include "register/definition/declared_outputs.h"
#include "register/definition/infer.h"
#include "register/definition/kernel.h"

namespace openatc {

enum class PortSide : uint8_t { kInput, kOutput };

struct PortDef {
  // Sets `listed`, and `type` if that is empty and there is no choice.
  void List(TypeSet types);

  std::string name;
  Arity arity = Arity::kRequired;
  // A symbol of the operator ("T") or an element type ("i64"), for a tensor. An empty one takes any
  // value, sequences included, and leaves checks and output types to the rules.
  std::string type;
  std::optional<TypeSet> listed;  // the element types that the port itself lists
  std::string count;              // the int attribute that gives a dynamic port's number of values
  bool is_read_by_rule = false;   // its contents decide the shape of an output
};

struct AttrDef {
  AttrType type() const { return exact_type.value_or(PlainTypeOf(kind)); }

  std::string name;
  AttrKind kind = AttrKind::kInt;
  bool is_required = false;
  std::optional<Attribute> default_value;  // as a node holds it
  std::optional<AttrType> exact_type;      // where the kind does not say all
};

// One way to run an operator.
struct KernelDef {
  std::string Describe() const;  // "cuda, T: f16, f32"

  std::string library;
  std::string device = "cpu";
  // The types that it takes, by symbol, port or attribute.
  std::vector<std::pair<std::string, TypeSet>> constraints;
  std::vector<std::string> host_ports;  // whose data it wants on the host, though it is on a device
  // It runs the shape rule itself, so the inputs that the rule reads stay on the host too.
  bool replays_rule = false;
  bool compiles_on_load = false;  // `make_state` makes up for a `compile` that was left out

  // Runs last in the compiler, and may leave attributes on the node for `make_state` to read.
  std::function<Status(Node&)> compile;
  // Runs once for each node as a session opens. The result outlives changes of shape. The stream
  // is null on the CPU.
  std::function<Result<std::shared_ptr<void>>(const Node&, DeviceStream*)> make_state;
  std::function<std::unique_ptr<Kernel>()> make_kernel;
};

struct OpDef {
  using Rule = std::function<Status(InferContext&)>;

  // Ports and attributes in one line. A model records it for each custom operator, and loads only
  // against a definition with the same one.
  std::string Signature() const;
  // Those on which it runs, sorted.
  std::vector<std::string> Devices() const;
  const std::vector<PortDef>& ports(PortSide side) const {
    return side == PortSide::kInput ? inputs : outputs;
  }
  // Null if there is none.
  const AttrDef* FindAttr(std::string_view attr) const;
  const TypeSet* FindSymbol(std::string_view symbol) const;

  OpSet set = OpSet::kBuiltin;
  std::string name;
  std::string library;  // the file of its first kernel; empty for the product and the application
  std::string package;  // where it comes from, in words that hold on any machine
  std::string place;    // "FILE:LINE" of the source, for an operator that runs from source
  std::vector<std::string> rule_libraries;  // those that its declaration and rules come from
  std::string doc;                          // for people
  // Rises when stored nodes come to mean something else, as with a new packed layout.
  uint32_t version = 1;
  std::vector<PortDef> inputs;
  std::vector<PortDef> outputs;
  std::vector<PortDef> graphs;  // that a custom operator declares
  // A built-in refuses attributes that it does not declare. A custom operator takes them.
  std::vector<AttrDef> attrs;
  std::vector<std::pair<std::string, TypeSet>> symbols;
  // Symbols that stand for the widest type among others.
  std::map<std::string, std::vector<std::string>> promotions;

  // Runs after the outputs have got the types that their ports imply. It may not need shapes.
  Rule infer_type;
  // Runs only when every tensor input has a rank, unless `accepts_unranked`.
  Rule infer_shape;
  // A rule that answers in formulas, which the node can then carry to where the rule is not.
  OutputRule declare_outputs;
  // For each output that the rules leave open, the most that each dim can be; or an empty list.
  std::function<Result<std::vector<Dims>>(InferContext&)> max_output_dims;
  // Checks a node as it is compiled. A stored node is not checked again.
  std::function<Status(const Node&)> verify;
  // A node gets the first that fits its device and types. A built-in has one, and a view none.
  std::vector<KernelDef> kernels;

  bool infers_types = false;  // `infer_type` alone applies the types of the ports
  bool maps_by_name = false;  // a source node of its name reaches it, without a parser plugin
  bool kernel_applies_defaults = false;  // callbacks see only the attributes that the node gave
  bool has_other_forms = false;          // so a model does not hold it to this Signature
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
  bool takes_strings = false;  // a kernel of the C interface has asked to be given them
  // Its rule and kernels also serve images whose channels come last, on a node that says so.
  bool takes_channels_last = false;
  bool picks_from_input = false;  // it reads no more of input 0 than it writes
  // Its work grows faster than its data, or with an attribute, and its kernel does not report it.
  bool has_unbounded_work = false;
  // Inputs whose memory output 0 may take over, when they have its dims and element size.
  std::vector<int> in_place_inputs;
  // The inputs of this node that it takes row by row, or none. A row is the last axis: each row of
  // an output depends on the same row of these, and on the whole of the other inputs.
  SmallVector<int, 2> (*row_inputs)(const Node&) = nullptr;
};

// What a model records of an operator that may run in another form than it was compiled with.
std::string AnySignature(std::string_view name);

}  // namespace openatc
