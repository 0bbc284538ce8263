// What the loader checks of the devices and operator versions that a file records.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "atc/compile.h"
#include "graph/text/text.h"
#include "om/model_file.h"
#include "runtime/model_loader.h"

namespace openatc {
namespace {

using testing::HasSubstr;

Program ProgramOf(std::string_view nodes) {
  auto graph = ParseGraph(fmt::format("graph @g(%x: f32[2]) {{\n{}\nreturn %y\n}}", nodes));
  CHECK_THAT(graph.ok());
  return {.graph = *std::move(graph)};
}

// Empty if the saved model loads.
std::string LoadError(const Program& program) {
  const Status status = LoadModelFromMemory(*SerializeProgram(program), {}, nullptr).status();
  return status.ok() ? "" : status.ToString();
}

TEST(OperatorVersions, ANewerOneIsRefusedByNameAndNumber) {
  Program program = ProgramOf("%y = Sin(%x) : f32[2]");
  ASSERT_TRUE(RunPipeline(program, {.optimize = false}).ok());
  EXPECT_THAT(program.op_versions, testing::ElementsAre(testing::Pair("Sin", 1)));
  EXPECT_EQ(LoadError(program), "");
  program.op_versions["Sin"] = 7;
  EXPECT_THAT(LoadError(program),
              HasSubstr("version 7 of the operator Sin, and this release has version 1"));
}

TEST(Placement, TheTextFormKeepsIt) {
  const std::string line = R"(%y = CopyToDevice(%x) : f32[2] on "cuda" at "up")";
  EXPECT_THAT(PrintGraph(*ProgramOf(line).graph), HasSubstr(line));
}

TEST(Placement, OneThatCannotWorkIsRefused) {
  const auto error = [](std::string_view nodes) { return LoadError(ProgramOf(nodes)); };
  EXPECT_THAT(error(R"(%y = Sin(%x) : f32[2] on "opencl")"), HasSubstr("only on the CPU"));
  EXPECT_THAT(error(R"(%y = CopyToDevice(%x) : f32[2] on "npu")"), HasSubstr("is not a device"));
  EXPECT_THAT(error(R"(%y = CopyToDevice(%x) : f32[2] on "opencl")"),
              HasSubstr("output 0 is in the memory of opencl, and is needed in that of cpu"));
  EXPECT_THAT(error(R"(%y = CopyToHost(%x) : f32[2] on "opencl")"),
              HasSubstr("input 0 is in the memory of cpu, and is needed in that of opencl"));
}

}  // namespace
}  // namespace openatc
