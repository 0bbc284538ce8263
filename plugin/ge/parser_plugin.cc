#include "plugin/ge/parser_plugin.h"

#include <cstring>

#include "base/log.h"
#include "plugin/ge/handles.h"
#include "plugin/guard.h"
#include "plugin/origin.h"
#include "plugin/packages.h"

namespace domi {
namespace {

using ge::HandleAccess;

std::string TextOf(const char* text, int64_t length) {
  if (text == nullptr) return "";
  return {text, length < 0 ? std::strlen(text) : strnlen(text, length)};
}

Status Refuse(const std::string& reason) {
  openatc::ExplainToCaller(reason);
  return FAILED;
}

}  // namespace

OpRegistrationData::OpRegistrationData(ge::NameRef ge_type)
    : impl_(std::make_shared<openatc::ParserPlugin>()) {
  impl_->ge_type = ge_type.c_str();
}

OpRegistrationData& OpRegistrationData::FrameworkType(domi::FrameworkType framework) {
  impl_->framework = framework;
  return *this;
}

OpRegistrationData& OpRegistrationData::OriginOpType(const std::vector<ge::AscendString>& origins) {
  for (const ge::AscendString& origin : origins) impl_->origins.push_back(origin.ToString());
  return *this;
}

OpRegistrationData& OpRegistrationData::ParseParamsFn(const ParseParamFunc& function) {
  impl_->parse_params = function;
  return *this;
}

OpRegistrationData& OpRegistrationData::ParseParamsByOperatorFn(
    const ParseParamByOpFunc& function) {
  impl_->parse_params_by_operator = function;
  return *this;
}

OpRegistrationData& OpRegistrationData::ParseOpToGraphFn(const ParseOpToGraphFunc& function) {
  impl_->parse_op_to_graph = function;
  return *this;
}

OpRegistrationData& OpRegistrationData::ParseSubgraphPostFn(const ParseSubgraphFuncV2& function) {
  impl_->parse_subgraph_post = function;
  return *this;
}

OpRegistrationData& OpRegistrationData::DelInputWithCond(int32_t input, ge::NameRef attr,
                                                         bool value) {
  impl_->dropped_inputs.push_back({.index = input, .attr = attr.c_str(), .value = value});
  return *this;
}

OpRegistrationData& OpRegistrationData::DelInputWithOriginalType(int32_t input,
                                                                 ge::NameRef origin) {
  impl_->dropped_inputs.push_back({.index = input, .origin = origin.c_str()});
  return *this;
}

OpRegistrationData& OpRegistrationData::InputReorderVector(const std::vector<int32_t>& order) {
  impl_->input_order = order;
  return *this;
}

OpReceiver::OpReceiver(const OpRegistrationData& data) {
  const auto plugin = std::make_shared<openatc::ParserPlugin>(*data.impl_);
  plugin->library = openatc::LoadingLibrary();
  for (const std::string& origin : plugin->origins) {
    if (plugin->framework == CAFFE) {
      const openatc::OriginKey key{.framework = openatc::Framework::kCaffe, .type = origin};
      openatc::RegisterOrigin(
          {.key = key, .plugin = plugin, .library = plugin->library, .target = plugin->ge_type});
    } else if (plugin->framework == ONNX) {
      const openatc::Result<openatc::OriginKey> key = openatc::ParseOnnxOrigin(origin);
      if (key.ok()) {
        openatc::RegisterOrigin(
            {.key = *key, .plugin = plugin, .library = plugin->library, .target = plugin->ge_type});
      } else {
        openatc::Warn(fmt::format("{}: an origin type of {} is ignored: {}", plugin->library,
                                  plugin->ge_type, key.status().cause()));
      }
    }
  }
}

Status AutoMappingByOpFn(const ge::Operator& source, ge::Operator& dest) {
  const openatc::GeOperator& from = *HandleAccess::Of(source);
  HandleAccess::Of(dest)->name = from.name;
  for (const auto& [name, value] : from.attrs) dest.SetAttr(name, value);
  return SUCCESS;
}

Status AutoMappingByOpFnDynamic(const ge::Operator& source, ge::Operator& dest,
                                const std::vector<DynamicInputOutputInfo>& ports) {
  AutoMappingByOpFn(source, dest);
  for (const DynamicInputOutputInfo& info : ports) {
    const std::string port = TextOf(info.port_name, info.port_name_len);
    const std::string attr = TextOf(info.attr_name, info.attr_name_len);
    uint32_t count = 0;
    if (source.GetAttr(attr, count) != ge::GRAPH_SUCCESS) {
      return Refuse(fmt::format("the source has no attribute \"{}\" that holds a count", attr));
    }
    const auto side = info.type == kInput ? openatc::PortSide::kInput : openatc::PortSide::kOutput;
    if (info.type == kInvalid || !HandleAccess::Of(dest)->CreateInstances(side, port, count)) {
      return Refuse(fmt::format("cannot create {} instances of a port \"{}\"", count, port));
    }
  }
  return SUCCESS;
}

Status AutoMappingFn(const Message* /*source*/, ge::Operator& /*dest*/) {
  return Refuse("AutoMappingFn reads only TensorFlow nodes: use AutoMappingByOpFn");
}

Status AutoMappingSubgraphIndex(const ge::Graph& graph,
                                const std::function<int32_t(int32_t)>& input,
                                const std::function<int32_t(int32_t)>& output) {
  if (!input || !output) return PARAM_INVALID;
  const auto with_status = [](const std::function<int32_t(int32_t)>& map) {
    return std::function<Status(int32_t, int32_t&)>([&map](int32_t index, int32_t& parent) {
      parent = map(index);
      return SUCCESS;
    });
  };
  return AutoMappingSubgraphIndex(graph, with_status(input), with_status(output));
}

Status AutoMappingSubgraphIndex(const ge::Graph& graph,
                                const std::function<Status(int32_t, int32_t&)>& input,
                                const std::function<Status(int32_t, int32_t&)>& output) {
  if (!input || !output) return PARAM_INVALID;
  openatc::GeGraph& impl = HandleAccess::Of(graph);
  impl.Refresh();
  for (const auto& op : impl.ops) {
    if (op->type != "Data") continue;
    const int64_t index = impl.DataIndex(*op);
    if (input(static_cast<int32_t>(index), impl.parent_inputs[index]) != SUCCESS) return FAILED;
  }
  impl.parent_outputs.resize(ResultsOf(impl).size());
  for (int32_t i = 0; i < impl.parent_outputs.size(); ++i) {
    if (output(i, impl.parent_outputs[i]) != SUCCESS) return FAILED;
  }
  return SUCCESS;
}

}  // namespace domi
