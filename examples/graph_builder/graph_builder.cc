// graph_builder OUTPUT [MODEL.onnx] [KEY=VALUE]... [parse:KEY=VALUE]...
//
// Compiles an ONNX model or, without one, y = relu(x * w) as a graph built by hand.
#include <cstdio>
#include <map>
#include <string>
#include <vector>

#include "array_ops.h"
#include "ge/ge_ir_build.h"
#include "matrix_calculation_ops.h"
#include "nonlinear_fuc_ops.h"
#include "parser/onnx_parser.h"

namespace {

using Options = std::map<ge::AscendString, ge::AscendString>;

ge::Graph DenseLayer() {
  const std::vector<float> weights = {1, -2, 3, -4, 5, -6};
  const ge::Tensor tensor(ge::TensorDesc(ge::Shape({3, 2})),
                          reinterpret_cast<const uint8_t*>(weights.data()),
                          weights.size() * sizeof(float));
  auto x = ge::op::Data("x").set_attr_index(0);
  x.update_input_desc_x(ge::TensorDesc(ge::Shape({-1, 3}), ge::FORMAT_ND, ge::DT_FLOAT));
  const auto w = ge::op::Const("w").set_attr_value(tensor);
  const auto product = ge::op::MatMul("product").set_input_x1(x).set_input_x2(w);
  const auto y = ge::op::Relu("y").set_input_x(product);
  return ge::Graph("dense").SetInputs({x}).SetOutputs({y});
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fputs("usage: graph_builder OUTPUT [MODEL.onnx] [[parse:]KEY=VALUE]...\n", stderr);
    return 2;
  }
  const char* source = nullptr;
  Options parse_options;
  Options build_options;
  for (int i = 2; i < argc; ++i) {
    std::string word = argv[i];
    const bool is_for_parser = word.compare(0, 6, "parse:") == 0;
    word.erase(0, is_for_parser ? 6 : 0);
    const size_t equals = word.find('=');
    if (equals == std::string::npos) {
      source = argv[i];
    } else {
      Options& options = is_for_parser ? parse_options : build_options;
      options[word.substr(0, equals).c_str()] = word.substr(equals + 1).c_str();
    }
  }

  ge::Graph graph;
  if (source == nullptr) {
    graph = DenseLayer();
  } else if (ge::aclgrphParseONNX(source, parse_options, graph) != ge::GRAPH_SUCCESS) {
    return 1;
  }
  const std::map<std::string, std::string> global = {{ge::ir_option::SOC_VERSION, "Ascend310"}};
  ge::ModelBufferData model;
  const bool succeeded = ge::aclgrphBuildInitialize(global) == ge::GRAPH_SUCCESS &&
                         ge::aclgrphBuildModel(graph, build_options, model) == ge::GRAPH_SUCCESS &&
                         ge::aclgrphSaveModel(argv[1], model) == ge::GRAPH_SUCCESS;
  ge::aclgrphBuildFinalize();
  return succeeded ? 0 : 1;
}
