// The rows of a convolution's product, one for each output pixel, as lists of pointers into the
// input.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/conv/conv_methods.h"

namespace openatc {

// How the window divides into runs of contiguous input.
struct WindowRuns {
  // With `merges`, a run covers a whole line of the window.
  WindowRuns(const SlidingWindow& window, bool merges)
      : pixels(merges ? window.last().kernel : 1),
        per_line(merges ? 1 : window.last().kernel),
        count(window.kernel_lines() * per_line) {}

  int64_t pixels;  // in one run
  int64_t per_line;
  int64_t count;
};

// One thread's table, for a block of at most `max_rows` output pixels.
template <typename T>
class RunTable {
 public:
  RunTable(ScratchCursor& scratch, const ConvShape& shape, const WindowRuns& runs, int64_t max_rows)
      : shape_(shape),
        runs_(runs),
        run_size_(runs.pixels * shape.input_channels),
        table_(scratch.Take<const T*>(runs.count * max_rows)),
        padding_(scratch.Take<T>(run_size_)),
        patches_(scratch.Take<T>(runs.pixels > 1 ? runs.count * max_rows * run_size_ : 0)) {}

  // The rows of the first group.
  IndirectRowsOf<T> Fill(const T* x, T pad_value, int64_t first_pixel, int64_t pixels) {
    std::fill_n(padding_, run_size_, pad_value);
    const WindowAxis& axis = shape_.window.last();
    for (int64_t row = 0; row < pixels;) {
      const int64_t line = (first_pixel + row) / axis.output;
      const int64_t position = (first_pixel + row) % axis.output;
      const int64_t count = std::min(axis.output - position, pixels - row);
      for (int64_t kernel_line = 0; kernel_line * runs_.per_line < runs_.count; ++kernel_line) {
        const int64_t input_line = shape_.window.InputLine(line, kernel_line);
        for (int64_t tap = 0; tap < runs_.per_line; ++tap) {
          const T** entries = table_ + (((kernel_line * runs_.per_line) + tap) * pixels) + row;
          if (input_line < 0) {
            std::fill_n(entries, count, padding_);
          } else {
            FillLine(x + (input_line * axis.input * shape_.input_channels),
                     axis.InputAt(position, tap), count, entries);
          }
        }
      }
      row += count;
    }
    return {.table = table_,
            .table_stride = pixels,
            .segments = runs_.count,
            .run = runs_.pixels * shape_.group_inputs(),
            .padding = pad_value == 0 ? padding_ : nullptr};
  }

 private:
  void FillLine(const T* line, int64_t first, int64_t count, const T** entries) {
    const int64_t stride = shape_.window.last().stride;
    const int64_t channels = shape_.input_channels;
    const IndexRange inside =
        StepsInside(first, stride, count, shape_.window.last().input - runs_.pixels + 1);
    for (int64_t i = 0; i < inside.begin; ++i) entries[i] = PaddedRun(line, first + (i * stride));
#pragma GCC unroll 4
    for (int64_t i = inside.begin; i < inside.end; ++i) {
      entries[i] = line + ((first + (i * stride)) * channels);
    }
    for (int64_t i = inside.end; i < count; ++i) entries[i] = PaddedRun(line, first + (i * stride));
  }

  // A run that lies partly or wholly in the padding.
  const T* PaddedRun(const T* line, int64_t first) {
    const IndexRange inside = StepsInside(first, 1, runs_.pixels, shape_.window.last().input);
    if (inside.size() == 0) return padding_;
    const int64_t channels = shape_.input_channels;
    T* patch = patches_;
    patches_ += run_size_;
    std::copy_n(padding_, run_size_, patch);
    std::copy_n(line + ((first + inside.begin) * channels), inside.size() * channels,
                patch + (inside.begin * channels));
    return patch;
  }

  const ConvShape& shape_;
  WindowRuns runs_;
  int64_t run_size_;
  const T** table_;
  T* padding_;
  T* patches_;
};

}  // namespace openatc
