// What each convolution algorithm provides to conv.cc.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/conv/conv.h"
#include "kernels/gemm/gemm_core.h"

namespace openatc {

// The functions of conv.h, for one algorithm.
class ConvMethod {
 public:
  virtual bool Supports(const ConvShape& shape) const = 0;
  virtual int64_t PackedSize(const ConvShape& shape) const = 0;
  virtual int64_t ReadSize(const ConvShape& shape) const { return PackedSize(shape); }
  virtual void Pack(const ConvShape& shape, const float* weights, float* packed) const = 0;
  virtual size_t ScratchBytes(const ConvShape& shape, int threads) const = 0;
  virtual void Run(const ConvShape& shape, const ConvData& data, ThreadPool* pool) const = 0;

 protected:
  ~ConvMethod() = default;
};

const ConvMethod& DirectMethod(ConvAlgorithm algorithm = ConvAlgorithm::kDirect);
const ConvMethod& DepthwiseMethod();
const ConvMethod& GroupedMethod();
const ConvMethod& WinogradMethod(ConvAlgorithm algorithm);
const ConvMethod& TransposedMethod(ConvAlgorithm algorithm);
const ConvMethod& ScatteredMethod();

// The pointwise convolution that ScatteredMethod starts with.
ConvShape TapProductOf(const ConvShape& transposed);

// From [outputs][inputs][taps] to a packed matrix whose rows are [tap][input].
void PackFilters(const float* weights, int64_t outputs, int64_t inputs, int64_t taps,
                 float* packed);

// The forward convolutions that a transposed one consists of.
using PartVisitor = FunctionRef<void(ConvAlgorithm, const ConvShape&)>;
void ForEachTransposedPart(ConvAlgorithm algorithm, const ConvShape& shape,
                           const PartVisitor& visit);

// The part of the input that the work after `part`, of `whole` equal parts, will be first to read.
std::span<const float> InputAfter(const ConvShape& shape, const ConvData& data, IndexRange part,
                                  int64_t whole, int64_t lines_read);

// The arithmetic of a Winograd convolution, for the cost model.
struct WinogradWork {
  double multiply_adds;
  double transformed_values;
};
WinogradWork CountWinogradWork(ConvAlgorithm algorithm, const ConvShape& shape);

// Hands out aligned pieces of scratch memory. Without memory it only measures, so one piece of code
// both sizes and divides the scratch.
class ScratchCursor {
 public:
  explicit ScratchCursor(std::byte* memory = nullptr) : memory_(memory) {}

  template <typename T>
  T* Take(int64_t count) {
    const size_t start = used_;
    used_ += (count * sizeof(T) + kAlignment - 1) / kAlignment * kAlignment;
    return memory_ != nullptr ? reinterpret_cast<T*>(memory_ + start) : nullptr;
  }
  size_t used() const { return used_; }

 private:
  static constexpr size_t kAlignment = 64;
  std::byte* memory_;
  size_t used_ = 0;
};

// The bytes that `Worker(cursor, arguments...)` takes.
template <typename Worker, typename... Arguments>
size_t WorkerBytes(const Arguments&... arguments) {
  ScratchCursor cursor;
  const Worker worker(cursor, arguments...);
  return cursor.used();
}

}  // namespace openatc
