// Usage: parse_calls MODEL.onnx OUTPUT. Builds the model from memory, and tries the other parsers.
#include <fstream>
#include <iterator>
#include <string>

#include "ge/ge_ir_build.h"
#include "parser/caffe_parser.h"
#include "parser/onnx_parser.h"
#include "parser/tensorflow_parser.h"

int main(int argc, char** argv) {
  if (argc != 3) return 1;
  std::map<ge::AscendString, ge::AscendString> options;
  ge::Graph graph("net");
  if (ge::aclgrphParseCaffe("net.prototxt", "net.caffemodel", graph) == ge::GRAPH_SUCCESS) return 2;
  if (ge::aclgrphParseTensorFlow("net.pb", graph) == ge::GRAPH_SUCCESS) return 3;

  std::ifstream file(argv[1], std::ios::binary);
  std::string bytes(std::istreambuf_iterator<char>(file), {});
  if (ge::aclgrphParseONNXFromMem(bytes.data(), bytes.size(), options, graph) !=
      ge::GRAPH_SUCCESS) {
    return 4;
  }
  bytes.assign(bytes.size(), '\0');

  ge::ModelBufferData model;
  const bool is_saved = ge::aclgrphBuildInitialize(options) == ge::GRAPH_SUCCESS &&
                        ge::aclgrphBuildModel(graph, options, model) == ge::GRAPH_SUCCESS &&
                        ge::aclgrphSaveModel(argv[2], model) == ge::GRAPH_SUCCESS;
  ge::aclgrphBuildFinalize();
  return is_saved ? 0 : 5;
}
