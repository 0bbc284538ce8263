#include "kernels/conv/conv_window.h"

#include <algorithm>
#include <cstdint>

namespace openatc {

int64_t SlidingWindow::InputLine(int64_t output_line, int64_t kernel_line) const {
  int64_t line = 0;
  int64_t lines = 1;
  for (size_t i = axes.size() - 1; i-- > 0;) {
    const WindowAxis& axis = axes[i];
    const int64_t at = axis.InputAt(output_line % axis.output, kernel_line % axis.kernel);
    if (at < 0 || at >= axis.input) return -1;
    line += at * lines;
    lines *= axis.input;
    output_line /= axis.output;
    kernel_line /= axis.kernel;
  }
  return line + (output_line * lines);
}

bool SlidingWindow::IsPointwise() const {
  return std::all_of(axes.begin(), axes.end(), [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.output == axis.input;
  });
}

}  // namespace openatc
