// A repeated run through the C interface, or a step of a stream, takes nothing from the heap.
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

void Load(const Network& network, openatc_model*& model) {
  Program program{OrThrow(ParseGraph(network.text))};
  ASSERT_OK(InferGraph(*program.graph));
  CompileOptions options;
  options.precision = network.precision;
  ASSERT_OK(RunPipeline(program, options));
  const std::string compiled = PrintGraph(*program.graph, /*max_elements=*/0);
  for (const std::string& part : network.compiles_to) {
    EXPECT_NE(compiled.find(part), std::string::npos) << part << " is not in " << compiled;
  }
  const std::string path = testing::TempDir() + "allocation_test.om";
  ASSERT_OK(WriteProgram(program, path));
  ASSERT_EQ(openatc_model_load(path.c_str(), nullptr, &model), nullptr);
  std::remove(path.c_str());
}

TEST_P(Allocation, NoneInARepeatedRun) {
  openatc_model* model = nullptr;
  ASSERT_NO_FATAL_FAILURE(Load(GetParam(), model));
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

// As GroupQueryAttention is imported: the mask is only counted and measured.
constexpr std::string_view kCountingDecoder = R"(graph @g(%input_ids: i64[b,n],
    %attention_mask: i64[b,t], %past_k: f32[b,2,p,8], %past_v: f32[b,2,p,8]) {
  %table = const f32[10,16] random
  %w = const f32[16,10] random
  %heads = const i64[4] {0, 0, 2, 8}
  %merged = const i64[3] {0, 0, 16}
  %one = const i64[1] {1}
  %x = Gather(%table, %input_ids)
  %r = Reshape(%x, %heads)
  %q = Transpose(%r) {perm=[0, 2, 1, 3]}
  %lengths = ReduceSum(%attention_mask, %one) {keepdims=0}
  %total = Shape(%attention_mask) {start=1}
  %present_k = AppendToCache(%q, %lengths, %total, %past_k)
  %present_v = AppendToCache(%q, %lengths, %total, %past_v)
  %a = FusedAttention(%q, %present_k, %present_v, none, none, %lengths) {y_axes=[0, 2, 1, 3]}
  %y = Reshape(%a, %merged)
  %logits = MatMul(%y, %w)
  return %logits, %present_k, %present_v
})";

// As PyTorch exports one: positions and a mask are made anew from the lengths.
constexpr std::string_view kMaskingDecoder = R"(graph @g(%input_ids: i64[b,n],
    %attention_mask: i64[b,t], %past_k: f32[b,2,p,8], %past_v: f32[b,2,p,8]) {
  %table = const f32[10,16] random
  %places = const f32[2000,16] random
  %w = const f32[16,10] random
  %heads = const i64[4] {0, 0, 2, 8}
  %merged = const i64[3] {0, 0, 16}
  %middle = const i64[2] {1, 2}
  %one = const i64[1] {1}
  %zero = const i64[] {0}
  %step = const i64[] {1}
  %unit = const f32[] {1}
  %hidden = const f32[] {-1e30}
  %past = Shape(%past_k) {start=2, end=3}
  %added = Shape(%input_ids) {start=1}
  %total = Add(%past, %added)
  = RequireSize(%past_k, %input_ids) {names=["p", "n"], axes=[2, 1], size="n+p", minimum=1,
                                      unless_zero="?"}
  %first = Squeeze(%past)
  %end = Squeeze(%total)
  %place = Slice(%places, %past, %total)
  %token = Gather(%table, %input_ids)
  %x = Add(%token, %place)
  %keys = Range(%zero, %end, %step)
  %queries = Range(%first, %end, %step)
  %column = Unsqueeze(%queries, %one)
  %is_earlier = LessOrEqual(%keys, %column)
  %marks = Gather(%attention_mask, %keys) {axis=1}
  %spread = Unsqueeze(%marks, %middle)
  %is_marked = Cast(%spread) {to=9}
  %is_seen = And(%is_earlier, %is_marked)
  %seen = Cast(%is_seen) {to=1}
  %unseen = Sub(%unit, %seen)
  %mask = Mul(%unseen, %hidden)
  %r = Reshape(%x, %heads)
  %q = Transpose(%r) {perm=[0, 2, 1, 3]}
  %present_k = Concat(%past_k, %q) {axis=2}
  %present_v = Concat(%past_v, %q) {axis=2}
  %a = FusedAttention(%q, %present_k, %present_v, %mask) {y_axes=[0, 2, 1, 3]}
  %y = Reshape(%a, %merged)
  %logits = MatMul(%y, %w)
  return %logits, %present_k, %present_v
})";

class StreamAllocation : public testing::TestWithParam<std::string_view> {};

TEST_P(StreamAllocation, NoneWhileTheCachesHaveRoom) {
  constexpr int64_t kReserved = 600;
  openatc_model* model = nullptr;
  ASSERT_NO_FATAL_FAILURE(Load({GetParam()}, model));
  openatc_stream* stream = nullptr;
  ASSERT_EQ(openatc_stream_create(model, nullptr, 0, &stream), nullptr);
  openatc_model_free(model);
  ASSERT_EQ(openatc_stream_reserve(stream, kReserved), nullptr);

  const std::vector<int64_t> ones(2 * (kReserved + 1), 1);
  const auto matrix = [&](int64_t columns) {
    const int64_t dims[] = {2, columns};
    const openatc_tensor view = {OPENATC_I64, 2, dims, ones.data(), 2 * columns * sizeof(int64_t)};
    openatc_value* value = nullptr;
    EXPECT_EQ(openatc_value_of_tensor(&view, 0, &value), nullptr);
    return value;
  };
  const char* const logits_name = "logits";
  const openatc_run_options options = {.struct_size = sizeof(options),
                                       .output_names = &logits_name,
                                       .num_output_names = 1,
                                       .last_position = 1};
  openatc_value* logits = nullptr;
  const auto allocations_of_a_step = [&] {
    openatc_value* inputs[] = {matrix(1), matrix(openatc_stream_length(stream) + 1)};
    const int64_t before = allocations;
    openatc_error* error = openatc_stream_run(stream, nullptr, inputs, 2, &options, &logits);
    const int64_t count = allocations - before;
    EXPECT_EQ(error, nullptr) << openatc_error_message(error);
    for (openatc_value* value : inputs) openatc_value_free(value);
    return error == nullptr ? count : -1;
  };
  ASSERT_GT(allocations_of_a_step(), 0);
  while (openatc_stream_length(stream) < kReserved) {
    ASSERT_EQ(allocations_of_a_step(), 0) << "at length " << openatc_stream_length(stream);
  }
  EXPECT_GT(allocations_of_a_step(), 0);
  openatc_value_free(logits);
  openatc_stream_free(stream);
}

INSTANTIATE_TEST_SUITE_P(Decoders, StreamAllocation,
                         testing::Values(kCountingDecoder, kMaskingDecoder));

}  // namespace
}  // namespace openatc
