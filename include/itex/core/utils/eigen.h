// What kernels take from Eigen. With -DOPENATC_TF_EIGEN it is Eigen itself, whose folder must be on
// the include path. Otherwise there are small stand-ins, which have no expressions.
#pragma once

#include <array>
#include <cstddef>

#include "openatc/half_types.h"

#ifdef OPENATC_TF_EIGEN
// Eigen's own devices would bring their own threads and streams. devices.h has the model's.
#undef EIGEN_USE_THREADS
#undef EIGEN_USE_GPU
#include <unsupported/Eigen/CXX11/Tensor>
#endif

namespace Eigen {
#ifndef EIGEN_WORLD_VERSION
using half = openatc::Half;
using bfloat16 = openatc::BrainFloat;
using Index = std::ptrdiff_t;
using DenseIndex = Index;
using std::array;
#endif
#ifndef OPENATC_TF_EIGEN
template <typename Size, int kRank>
struct DSizes : std::array<Size, kRank> {};
#endif
struct ThreadPoolDevice;
struct GpuDevice;
}  // namespace Eigen
