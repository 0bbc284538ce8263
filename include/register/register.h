// Parser plugins. REGISTER_CUSTOM_OP maps a framework's operator onto a GE operator:
//
//   REGISTER_CUSTOM_OP("Scale")
//       .FrameworkType(domi::ONNX)
//       .OriginOpType("com.example::1::Scale")
//       .ParseParamsFn(ParseScale);
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "graph/graph.h"
#include "graph/operator.h"
#include "graph/operator_factory.h"
#include "proto/message.h"

// Existing plugins use these names without a namespace.
using std::make_shared;
using std::map;
using std::pair;
using std::string;
using std::to_string;
using std::unique_ptr;
using std::vector;

namespace openatc {
struct ParserPlugin;
}

namespace domi {

// The same entities as ge's, so that a plugin may use both namespaces at once.
using ge::FAILED;
using ge::PARAM_INVALID;
using ge::Status;
using ge::SUCCESS;

enum FrameworkType { CAFFE = 0, MINDSPORE = 1, TENSORFLOW = 3, ANDROID_NN = 4, ONNX = 5 };

enum class ImplyType : unsigned int {
  BUILDIN = 0,
  TVM = 1,
  CUSTOM = 2,
  AI_CPU = 3,
  CCE = 4,
  GELOCAL = 5,
  HCCL = 6,
  INVALID = 0xFFFFFFFF
};

enum DynamicType : int16_t { kInvalid = 0, kInput = 1, kOutput = 2 };

// A dynamic port, and the attribute of the source operator that holds its number of instances.
struct DynamicInputOutputInfo {
  DynamicInputOutputInfo() = default;
  DynamicInputOutputInfo(DynamicType side, const char* port, int64_t port_length, const char* attr,
                         int64_t attr_length)
      : type(side),
        port_name(port),
        port_name_len(port_length),
        attr_name(attr),
        attr_name_len(attr_length) {}

  DynamicType type = kInvalid;
  const char* port_name = nullptr;
  int64_t port_name_len = 0;
  const char* attr_name = nullptr;
  int64_t attr_name_len = 0;
};

// Copies the name and every attribute. It does not unpack the JSON in "attribute".
OPENATC_PLUGIN_API Status AutoMappingByOpFn(const ge::Operator& source, ge::Operator& dest);
// The same, and then creates the instances of dynamic ports.
OPENATC_PLUGIN_API Status
AutoMappingByOpFnDynamic(const ge::Operator& source, ge::Operator& dest,
                         const std::vector<DynamicInputOutputInfo>& ports);
// For TensorFlow nodes, which are never parsed: it fails on any other.
OPENATC_PLUGIN_API Status AutoMappingFn(const Message* source, ge::Operator& dest);

// Says which of the parent node's inputs each Data of a subgraph stands for, by the Data's index,
// and which of the node's outputs each result becomes.
OPENATC_PLUGIN_API Status AutoMappingSubgraphIndex(const ge::Graph& graph,
                                                   const std::function<int32_t(int32_t)>& input,
                                                   const std::function<int32_t(int32_t)>& output);
OPENATC_PLUGIN_API Status AutoMappingSubgraphIndex(
    const ge::Graph& graph, const std::function<Status(int32_t, int32_t&)>& input,
    const std::function<Status(int32_t, int32_t&)>& output);

using ParseParamFunc = std::function<Status(const Message*, ge::Operator&)>;
using ParseParamByOpFunc = std::function<Status(const ge::Operator&, ge::Operator&)>;
using ParseOpToGraphFunc = std::function<Status(const ge::Operator&, ge::Graph&)>;
using ParseSubgraphFunc = std::function<Status(const std::string&, const ge::Graph&)>;
using ParseSubgraphFuncV2 = std::function<Status(const ge::AscendString&, const ge::Graph&)>;
using FusionParseParamFunc = std::function<Status(std::vector<const Message*>, ge::Operator&)>;
using FusionParseParamByOpFunc =
    std::function<Status(const std::vector<ge::Operator>&, ge::Operator&)>;

class OPENATC_PLUGIN_API OpRegistrationData {
 public:
  explicit OpRegistrationData(ge::NameRef ge_type);

  OpRegistrationData& FrameworkType(domi::FrameworkType framework);

  // For ONNX, "domain::version::OpType". An empty domain means ai.onnx.
  OpRegistrationData& OriginOpType(const std::vector<ge::AscendString>& origins);
  OpRegistrationData& OriginOpType(const char* origin) {
    return OriginOpType(std::vector<ge::AscendString>(1, origin));
  }
  OpRegistrationData& OriginOpType(const std::string& origin) {
    return OriginOpType(origin.c_str());
  }
  OpRegistrationData& OriginOpType(std::initializer_list<std::string> origins) {
    for (const std::string& origin : origins) OriginOpType(origin);
    return *this;
  }
  // Templates, so that no braced list of literals can mean them.
  template <typename Text, typename = decltype(std::declval<Text>().GetString())>
  OpRegistrationData& OriginOpType(std::initializer_list<Text> origins) {
    return OriginOpType(std::vector<ge::AscendString>(origins));
  }
  template <typename Allocator>
  OpRegistrationData& OriginOpType(const std::vector<std::string, Allocator>& origins) {
    for (const std::string& origin : origins) OriginOpType(origin);
    return *this;
  }

  OpRegistrationData& ParseParamsFn(const ParseParamFunc& function);
  // Wins if both are set.
  OpRegistrationData& ParseParamsByOperatorFn(const ParseParamByOpFunc& function);
  OpRegistrationData& ParseOpToGraphFn(const ParseOpToGraphFunc& function);
  OpRegistrationData& ParseSubgraphPostFn(const ParseSubgraphFuncV2& function);
  OpRegistrationData& ParseSubgraphPostFn(const ParseSubgraphFunc& function) {
    return ParseSubgraphPostFn(
        ParseSubgraphFuncV2([function](const ge::AscendString& name, const ge::Graph& graph) {
          return function(name.ToString(), graph);
        }));
  }

  // Drops an input of the node where a Bool attribute has the given value.
  OpRegistrationData& DelInputWithCond(int32_t input, ge::NameRef attr, bool value);
  // Drops an input of the nodes of one origin type.
  OpRegistrationData& DelInputWithOriginalType(int32_t input, ge::NameRef origin);
  // The node's input i goes to port order[i].
  OpRegistrationData& InputReorderVector(const std::vector<int32_t>& order);

  // Accepted and ignored: one chooses an NPU engine, the others serve TensorFlow's scope fusion.
  OpRegistrationData& ImplyType(domi::ImplyType /*type*/) { return *this; }
  OpRegistrationData& FusionParseParamsFn(const FusionParseParamFunc& /*function*/) {
    return *this;
  }
  OpRegistrationData& FusionParseParamsFn(const FusionParseParamByOpFunc& /*function*/) {
    return *this;
  }

 private:
  friend struct OpReceiver;
  std::shared_ptr<openatc::ParserPlugin> impl_;
};

struct OPENATC_PLUGIN_API OpReceiver {
  OpReceiver(const OpRegistrationData& data);
};

}  // namespace domi

namespace ge {
using domi::OpReceiver;
using domi::OpRegistrationData;
}  // namespace ge

#define REGISTER_CUSTOM_OP(ge_type) \
  OPENATC_REGISTRAR(::domi::OpReceiver) = ::domi::OpRegistrationData(ge_type)
