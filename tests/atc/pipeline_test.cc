// The nodes that a compile adds go through its passes and records like the model's own.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <onnx/defs/parser.h>

#include <filesystem>

#include "atc/compile.h"
#include "base/file.h"
#include "tests/support/status_matchers.h"

namespace openatc {
namespace {

TEST(PixelConversion, AfterCalibrationItsOperatorsHaveVersions) {
  const auto folder = std::filesystem::path(testing::TempDir()) / fmt::format("pixels{}", getpid());
  onnx::ModelProto model;
  ASSERT_TRUE(onnx::OnnxParser::Parse(model, R"(<ir_version: 8, opset_import: ["": 17]>
      g (float[1,3,2,2] x) => (float[1,3,2,2] y) { y = Sin(x) })")
                  .IsOK());
  ASSERT_OK(MakeDirectories(folder));
  ASSERT_OK(WriteFile(folder / "net.onnx", model.SerializeAsString()));
  ASSERT_OK(WriteFile(folder / "sample.bin", std::string(12 * sizeof(float), '\1')));
  ASSERT_OK(WriteFile(folder / "convert.yaml",
                      "onnx_model: net.onnx\ninput_type_train: bgr\ninput_type_rt: nv12\n"
                      "cal_data_dir: sample.bin\n"));
  CompileOptions options;
  ASSERT_OK(SetFlags(options, {{"config", folder / "convert.yaml"}}));
  const Result<Program> program = BuildProgram(options);
  std::filesystem::remove_all(folder);
  ASSERT_OK(program.status());
  EXPECT_EQ(program->graph->inputs()[0]->type.ToString(), "u8[1,3,2,1]");
  for (const Node& node : program->graph->nodes()) {
    EXPECT_THAT(program->op_versions, testing::Contains(testing::Key(node.op())));
  }
}

}  // namespace
}  // namespace openatc
