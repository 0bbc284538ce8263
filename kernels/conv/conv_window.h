// Where the window of a convolution or a pool lies, for every position of its output.
#pragma once

#include <llvm/ADT/SmallVector.h>

#include <algorithm>
#include <cstdint>

namespace openatc {

// A half-open range, with begin <= end.
struct IndexRange {
  int64_t size() const { return end - begin; }

  int64_t begin = 0;
  int64_t end = 0;
};

// The i in [0, count) for which first + i * step lies in [0, limit). `step` is positive.
inline IndexRange StepsInside(int64_t first, int64_t step, int64_t count, int64_t limit) {
  const int64_t begin = first >= 0 ? 0 : std::min(count, (step - 1 - first) / step);
  if (first + ((count - 1) * step) < limit) return {begin, count};
  return {begin, std::max(begin, (limit - first + step - 1) / step)};
}

struct WindowAxis {
  // The input position under a tap. It may be outside the input.
  int64_t InputAt(int64_t position, int64_t tap) const {
    return (position * stride) + (tap * dilation) - pad_begin;
  }
  // Whether the windows of neighbouring positions span some of the same input.
  bool Overlaps() const { return (kernel - 1) * dilation >= stride; }
  IndexRange TapsInside(int64_t position) const {
    return StepsInside(InputAt(position, 0), dilation, kernel, input);
  }

  int64_t input = 1;
  int64_t output = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_begin = 0;  // A negative one skips input.
  int64_t pad_end = 0;    // Only an average that counts padding reads this.
};

// Kernels see a tensor as lines of pixels: a line runs along the last spatial axis, and the lines
// of all other axes and of the batch are numbered in row-major order. So are those of the window.
struct SlidingWindow {
  const WindowAxis& last() const { return axes.back(); }
  // The axis that has so many after it. One that the window lacks has a single pixel.
  WindowAxis BeforeLast(size_t later) const {
    return later < axes.size() ? axes[axes.size() - 1 - later] : WindowAxis();
  }

  // Of one image.
  int64_t input_pixels() const { return Product(&WindowAxis::input, axes.size()); }
  int64_t output_pixels() const { return Product(&WindowAxis::output, axes.size()); }
  int64_t taps() const { return Product(&WindowAxis::kernel, axes.size()); }

  // Of the whole batch.
  int64_t output_lines() const { return batch * Product(&WindowAxis::output, axes.size() - 1); }
  int64_t kernel_lines() const { return Product(&WindowAxis::kernel, axes.size() - 1); }

  // The input line under a line of the window, or -1 in the padding.
  int64_t InputLine(int64_t output_line, int64_t kernel_line) const {
    // Divisions would be most of a short line's time, and one image of two axes needs none.
    const auto split = [](int64_t& index, int64_t size) {
      const int64_t rest = index < size ? index : index % size;
      index = index < size ? 0 : index / size;
      return rest;
    };
    int64_t line = 0;
    int64_t lines = 1;
    for (size_t i = axes.size() - 1; i-- > 0;) {
      const WindowAxis& axis = axes[i];
      const int64_t at =
          axis.InputAt(split(output_line, axis.output), split(kernel_line, axis.kernel));
      if (at < 0 || at >= axis.input) return -1;
      line += at * lines;
      lines *= axis.input;
    }
    return line + (output_line * lines);
  }
  // Whether each output pixel reads just the input pixel at its own place.
  bool IsPointwise() const;

  int64_t batch = 1;
  llvm::SmallVector<WindowAxis, 3> axes;  // at least one

 private:
  int64_t Product(int64_t WindowAxis::* size, size_t count) const {
    int64_t product = 1;
    for (size_t i = 0; i < count; ++i) product *= axes[i].*size;
    return product;
  }
};

}  // namespace openatc
