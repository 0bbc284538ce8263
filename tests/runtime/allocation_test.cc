// A repeated run through the C interface takes nothing from the heap.
#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <string>
#include <vector>

#include "atc/compile.h"
#include "graph/text/text.h"
#include "om/model_file.h"
#include "openatc/model_c.h"
#include "register/definition/infer.h"
#include "tests/support/status_matchers.h"

namespace {
#ifdef IS_SANITIZED
// A sanitizer allocates for each worker whenever that starts, so only the caller's count.
thread_local int64_t allocations = 0;
#else
std::atomic<int64_t> allocations = 0;
#endif
}  // namespace

// NOLINTBEGIN: these replace the C library's functions, which operator new calls too.
extern "C" {
#ifdef IS_SANITIZED
// A sanitizer has replaced them already, and calls this.
void __sanitizer_malloc_hook(const volatile void*, size_t) { ++allocations; }
#else
void* __libc_malloc(size_t size);
void* __libc_memalign(size_t alignment, size_t size);
void* malloc(size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  ++allocations;
  return __libc_memalign(alignment, size);
}
#endif
}
// NOLINTEND

namespace openatc {
namespace {

constexpr std::string_view kNetwork = R"(graph @g(%x: f32[n,16,24,24]) {
  %w = const f32[16,16,3,3] random
  %d = const f32[16,1,3,3] random
  %rows = const i64[3] {0, 16, -1}
  %m = const f32[576,64] random
  %gain = const f32[64] random
  %a = Conv(%x, %w) {pads=[1, 1, 1, 1]}
  %b = Relu(%a)
  %c = Conv(%b, %d) {pads=[1, 1, 1, 1], group=16}
  %p = MaxPool(%c) {kernel_shape=[3, 3], pads=[1, 1, 1, 1]}
  %t = Reshape(%p, %rows)
  %q = MatMul(%t, %m)
  %l = LayerNormalization(%q, %gain)
  %k = Transpose(%l) {perm=[0, 2, 1]}
  %s = MatMul(%l, %k)
  %e = Softmax(%s)
  %o = MatMul(%e, %l)
  %y = Concat(%o, %q) {axis=1}
  %z = ReduceMean(%y)
  return %y, %z
})";

constexpr std::string_view kQuantizedNetwork = R"(graph @g(%x: f32[n,16,24,24]) {
  %s = const f32[] {0.05}
  %dense = const i8[16,16,3,3] {1}
  %depthwise = const u8[16,1,3,3] {1}
  %pixels = const i64[2] {2, 3}
  %w = DequantizeLinear(%dense, %s)
  %d = DequantizeLinear(%depthwise, %s)
  %qx = QuantizeLinear(%x, %s)
  %dx = DequantizeLinear(%qx, %s)
  %a = Conv(%dx, %w) {pads=[1, 1, 1, 1]}
  %qa = QuantizeLinear(%a, %s)
  %da = DequantizeLinear(%qa, %s)
  %p = MaxPool(%da) {kernel_shape=[3, 3]}
  %b = Conv(%p, %d) {group=16}
  %qb = QuantizeLinear(%b, %s)
  %db = DequantizeLinear(%qb, %s)
  %m = ReduceMean(%db, %pixels)
  %z = QuantizeLinear(%m, %s)
  %gate = DequantizeLinear(%z, %s)
  %g = Mul(%db, %gate)
  %y = QuantizeLinear(%g, %s)
  return %y, %z
})";

// Many rows and a single one take different paths through narrow weights.
constexpr std::string_view kNarrowProducts = R"(graph @g(%x: f32[n,16,24,24]) {
  %s = const f32[] {0.05}
  %zero = const u8[] {3}
  %levels = const u8[24,24] {7}
  %w = DequantizeLinear(%levels, %s, %zero)
  %q, %q_scale, %q_zero = DynamicQuantizeLinear(%x)
  %d = DequantizeLinear(%q, %q_scale, %q_zero)
  %a = MatMul(%d, %w)
  %y = MatMul(%a, %w)
  %leading = const i64[3] {0, 1, 2}
  %row = ReduceMean(%y, %leading)
  %z = MatMul(%row, %w)
  return %y, %z
})";

constexpr std::string_view kWideLayers = R"(graph @g(%x: f32[n,16,24,24]) {
  %w = const f32[64,16,3,3] random
  %m = const f32[11,40] random
  %y = Conv(%x, %w) {strides=[2, 2]}
  %z = MatMul(%y, %m)
  return %y, %z
})";

struct Network {
  std::string_view text;
  Precision precision = Precision::kF32;
  std::vector<std::string> compiles_to = {};
};

class Allocation : public testing::TestWithParam<Network> {};

TEST_P(Allocation, NoneInARepeatedRun) {
  Program program{OrThrow(ParseGraph(GetParam().text))};
  ASSERT_OK(InferGraph(*program.graph));
  CompileOptions options;
  options.precision = GetParam().precision;
  ASSERT_OK(RunPipeline(program, options));
  const std::string compiled = PrintGraph(*program.graph, /*max_elements=*/0);
  for (const std::string& part : GetParam().compiles_to) {
    EXPECT_NE(compiled.find(part), std::string::npos) << part << " is not in " << compiled;
  }
  const std::string path = testing::TempDir() + "allocation_test.om";
  ASSERT_OK(WriteProgram(program, path));
  openatc_model* model = nullptr;
  ASSERT_EQ(openatc_model_load(path.c_str(), nullptr, &model), nullptr);
  std::remove(path.c_str());

  const int64_t dims[] = {2, 16, 24, 24};
  const std::vector<float> x(Product(dims), 0.5F);
  const openatc_tensor view = {OPENATC_F32, 4, dims, x.data(), x.size() * sizeof(float)};
  openatc_value* input = nullptr;
  ASSERT_EQ(openatc_value_of_tensor(&view, 0, &input), nullptr);
  openatc_value* outputs[2] = {};
  const auto allocations_of_a_run = [&] {
    const int64_t before = allocations;
    const bool succeeded = openatc_model_run_into(model, nullptr, &input, 1, outputs) == nullptr;
    return succeeded ? allocations - before : -1;
  };
  EXPECT_GT(allocations_of_a_run(), 0);
  EXPECT_EQ(allocations_of_a_run(), 0);
  EXPECT_EQ(allocations_of_a_run(), 0);
  for (openatc_value* value : {input, outputs[0], outputs[1]}) openatc_value_free(value);
  openatc_model_free(model);
}

INSTANTIATE_TEST_SUITE_P(
    Networks, Allocation,
    testing::Values(Network{kNetwork}, Network{kQuantizedNetwork},
                    Network{kNarrowProducts, Precision::kF32, {"IntLinear", "BlockLinear"}},
                    Network{kWideLayers, Precision::kInt8, {"IntLinear"}},
                    Network{kWideLayers, Precision::kBf16, {"direct_bf16", "bf16_panels16"}}));

}  // namespace
}  // namespace openatc
