#include <gmock/gmock.h>

#include "all_ops.h"
#include "parser/plugin/graph_to_ir.h"
#include "parser/plugin/ir_to_graph.h"

namespace openatc {
namespace {

using testing::HasSubstr;

ge::op::Data Input(const char* name, const std::vector<int64_t>& dims,
                   ge::DataType type = ge::DT_FLOAT) {
  ge::op::Data data(name);
  data.update_input_desc_x(ge::TensorDesc(ge::Shape(dims), ge::FORMAT_ND, type));
  return data;
}

template <typename Op>
ge::Graph Branch() {
  const auto data = ge::op::Data().set_attr_index(0);
  return ge::Graph().SetInputs({data}).SetOutputs({Op().set_input_x(data)});
}

ge::Graph WithBranches() {
  const auto x = Input("x", {-1, 3});
  const auto flag = Input("flag", {}, ge::DT_BOOL);
  const auto choice = ge::op::If("choice")
                          .set_input_cond(flag)
                          .create_dynamic_input_input(1)
                          .set_dynamic_input_input(0, x)
                          .create_dynamic_output_output(1)
                          .set_subgraph_builder_then_branch(Branch<ge::op::Relu>)
                          .set_subgraph_builder_else_branch(Branch<ge::op::Neg>);
  const auto scaled = ge::op::Muls("scaled").set_input_x(choice).set_attr_value(2);
  return ge::Graph("net").SetInputs({x, flag});
}

TEST(WholeGraph, TakesInputsInOrderAndResultsFromOperatorsThatNothingReads) {
  const auto graph = ConvertGeGraph(WithBranches());
  ASSERT_TRUE(graph.ok()) << graph.status().ToString();
  ASSERT_EQ((*graph)->inputs().size(), 2);
  EXPECT_EQ((*graph)->inputs()[1]->name, "flag");
  ASSERT_EQ((*graph)->outputs().size(), 1);
  EXPECT_EQ((*graph)->output_name(0), "scaled:0");
  EXPECT_EQ((*graph)->outputs()[0]->type.ToString(), "f32[x_0,3]");
  const Node& choice = (*graph)->nodes().front();
  ASSERT_TRUE(choice.Is("If"));
  EXPECT_TRUE(choice.subgraphs[0].graph->nodes().front().Is("Relu"));
  EXPECT_TRUE(choice.subgraphs[1].graph->nodes().front().Is("Neg"));
}

TEST(WholeGraph, SurvivesBeingShownToAPlugin) {
  const auto first = ConvertGeGraph(WithBranches());
  ASSERT_TRUE(first.ok());
  const auto second = ConvertGeGraph(*ExposeGraph(**first));
  ASSERT_TRUE(second.ok()) << second.status().ToString();
  const Node& scaled = (*second)->nodes().back();
  EXPECT_EQ(scaled.input(1)->constant()->DoubleAt(0), 2);
  EXPECT_EQ(scaled.output()->type.ToString(), "f32[x_0,3]");
  EXPECT_TRUE(scaled.input(0)->producer()->subgraphs[1].graph->nodes().front().Is("Neg"));
}

TEST(WholeGraph, RefusesACycleAndAnInputWithoutDescription) {
  ge::op::Relu loop("loop");
  loop.set_input_x(loop);
  ge::Graph cyclic = ge::Graph().SetOutputs({loop});
  EXPECT_THAT(ConvertGeGraph(cyclic).status().ToString(), HasSubstr("its own result"));
  EXPECT_EQ(cyclic.RemoveNode(cyclic.GetDirectNode()[0]), ge::GRAPH_SUCCESS);
  EXPECT_THAT(ConvertGeGraph(Branch<ge::op::Relu>()).status().ToString(), HasSubstr("description"));
}

}  // namespace
}  // namespace openatc
