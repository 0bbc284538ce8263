// Fills and copies for a kernel that is a template over its device. Only the CPU has them.
#pragma once

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "itex/core/utils/devices.h"

namespace itex {

template <typename Device>
using OnlyOnCpu = typename std::enable_if<std::is_same<Device, CPUDevice>::value>::type;

template <typename Device, typename T>
OnlyOnCpu<Device> DeviceFill(T* to, const T& value, size_t count, void* /*stream*/) {
  std::fill_n(to, count, value);
}
template <typename Device>
OnlyOnCpu<Device> DeviceMemset(void* to, int byte, size_t bytes, void* /*stream*/) {
  std::memset(to, byte, bytes);
}
template <typename Device>
OnlyOnCpu<Device> DeviceMemcpy(void* to, const void* from, size_t bytes, void* /*stream*/) {
  std::memcpy(to, from, bytes);
}

}  // namespace itex
