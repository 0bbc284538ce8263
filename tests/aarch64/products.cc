// Packs and multiplies matrices for test_products.py, which packs on this machine and multiplies
// on Arm. A request starts with the name of a function here.
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "kernels/gemm/block_gemm.h"
#include "kernels/gemm/gemm.h"
#include "kernels/int/int_gemm.h"
#include "kernels/simd/cpu_features.h"
#include "tests/aarch64/wire.h"

namespace openatc::wire {
namespace {

struct Sizes {
  int64_t m = ReadNumber();
  int64_t n = ReadNumber();
  int64_t k = ReadNumber();
};

template <typename T>
const T* DataOrNull(const std::vector<T>& items) {
  return items.empty() ? nullptr : items.data();
}

void PackFloats(const Sizes& s) {
  const auto b = Read<float>();
  std::vector<float> packed(PackedSize(s.k, s.n));
  PackB({b.data(), s.k, s.n, s.n}, packed.data());
  Write(packed);
}

void PackBytes(const Sizes& s) {
  const auto b = Read<int8_t>();
  std::vector<int8_t> packed(PackedIntSize(s.k, s.n));
  PackInts({b.data(), s.k, s.n, s.n}, packed.data(), nullptr);
  Write(packed);
}

// C arrives too, as the residual, and with columns past N that must not change.
void MultiplyFloats(const Sizes& s, ThreadPool& pool) {
  const auto a = Read<float>();
  const auto packed = Read<float>();
  const auto bias = Read<float>();
  auto c = Read<float>();
  const auto stride = static_cast<int64_t>(c.size()) / s.m;
  const bool accumulates = ReadNumber() != 0;
  const auto name = Read<char>();
  const auto kind = ParseActivation({name.data(), name.size()});
  const auto parameters = Read<float>();
  if (!kind) std::abort();
  Gemm({.m = s.m,
        .n = s.n,
        .k = s.k,
        .a = a.data(),
        .a_stride = s.k,
        .packed_b = packed.data(),
        .c = c.data(),
        .c_stride = stride,
        .bias = DataOrNull(bias),
        .residual = accumulates ? c.data() : nullptr,
        .residual_stride = stride,
        .activation = {*kind, parameters[0], parameters[1]}},
       &pool);
  Write(c);
}

void MultiplyBytes(const Sizes& s, ThreadPool& pool) {
  const auto a = Read<uint8_t>();
  const auto packed = Read<int8_t>();
  std::vector<int32_t> c(s.m * s.n);
  std::vector<std::byte> scratch(pool.size() * IntGemmScratchBytes(s.m, s.k));
  const auto store = [&](const IntSums& sums) {
    for (int64_t i = 0; i < sums.block.rows; ++i) {
      for (int64_t j = 0; j < sums.block.columns; ++j) {
        c[((sums.block.row + i) * s.n) + sums.block.column + j] =
            sums.data[(i * IntSums::kStride) + j];
      }
    }
  };
  const auto stride = static_cast<int64_t>(a.size()) / s.m;
  IntGemm({s.m, s.n, s.k, a.data(), stride, packed.data(), scratch.data()}, store, &pool);
  Write(c);
}

void MultiplyBlocks(const Sizes& s, ThreadPool& pool) {
  const auto a = Read<float>();
  BlockMatrix b{.k = s.k, .n = s.n, .bits = ReadNumber(), .block_size = ReadNumber()};
  b.rounds_rows = ReadNumber() != 0;
  const auto words = Read<int32_t>();
  const auto scales = Read<float>();
  const auto zero_points = Read<uint8_t>();
  b.words = words.data();
  b.scales = scales.data();
  b.zero_points = DataOrNull(zero_points);
  std::vector<float> c(s.m * s.n);
  std::vector<std::byte> scratch(BlockGemmScratch(s.m, b, pool.size()));
  BlockGemm({.m = s.m,
             .n = s.n,
             .k = s.k,
             .a = a.data(),
             .a_stride = s.k,
             .c = c.data(),
             .c_stride = s.n},
            b, scratch.data(), pool);
  Write(c);
}

void Answer(ThreadPool& pool) {
  const auto letters = Read<char>();
  const std::string name(letters.begin(), letters.end());
  if (name == "HasDot") {
    WriteNumber(ThisCpu().arm_dot ? 1 : 0);
  } else if (name == "PackFloats") {
    PackFloats(Sizes());
  } else if (name == "PackBytes") {
    PackBytes(Sizes());
  } else if (name == "MultiplyFloats") {
    MultiplyFloats(Sizes(), pool);
  } else if (name == "MultiplyBytes") {
    MultiplyBytes(Sizes(), pool);
  } else if (name == "MultiplyBlocks") {
    MultiplyBlocks(Sizes(), pool);
  } else {
    std::abort();
  }
  EndAnswer();
}

}  // namespace
}  // namespace openatc::wire

int main() {
  openatc::ThreadPool pool(2);
  while (true) openatc::wire::Answer(pool);
}
