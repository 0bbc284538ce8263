#include "kernels/conv/conv_window.h"

#include <algorithm>
#include <cstdint>

namespace openatc {

bool SlidingWindow::IsPointwise() const {
  return std::all_of(axes.begin(), axes.end(), [](const WindowAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad_begin == 0 && axis.output == axis.input;
  });
}

}  // namespace openatc
