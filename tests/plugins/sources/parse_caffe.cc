// Usage: parse_caffe NET.prototxt NET.caffemodel OUTPUT. Builds the model for a batch of 3.
#include "ge/ge_ir_build.h"
#include "parser/caffe_parser.h"

int main(int argc, char** argv) {
  ge::Graph graph("net");
  ge::ModelBufferData model;
  const bool is_saved = argc == 4 &&
                        ge::aclgrphParseCaffe(argv[1], argv[2], {{"input_shape", "x:3,4"}},
                                              graph) == ge::GRAPH_SUCCESS &&
                        ge::aclgrphBuildModel(graph, std::map<ge::AscendString, ge::AscendString>(),
                                              model) == ge::GRAPH_SUCCESS &&
                        ge::aclgrphSaveModel(argv[3], model) == ge::GRAPH_SUCCESS;
  return is_saved ? 0 : 1;
}
