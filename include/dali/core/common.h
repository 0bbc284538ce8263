// The names that all DALI code takes for granted.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "dali/openatc/generation.h"
#include "openatc/half_types.h"
#include "openatc/interface_version.h"

#define DLL_PUBLIC OPENATC_PLUGIN_API
#define DALI_HOST_DEV OPENATC_HOST_DEVICE

#define DISABLE_COPY_MOVE_ASSIGN(name)   \
  name(const name&) = delete;            \
  name& operator=(const name&) = delete; \
  name(name&&) = delete;                 \
  name& operator=(name&&) = delete

namespace OPENATC_DALI_NAMESPACE {

using std::array;
using std::shared_ptr;
using std::string;
using std::unique_ptr;
using std::vector;

using Index = int64_t;
using uint8 = uint8_t;
using int16 = int16_t;
using int32 = int32_t;
using uint32 = uint32_t;
using int64 = int64_t;
using uint64 = uint64_t;
using float16 = openatc::Half;

template <typename Total, typename Grain>
DALI_HOST_DEV constexpr Total div_ceil(Total total, Grain grain) {
  return (total + static_cast<Total>(grain) - 1) / static_cast<Total>(grain);
}

}  // namespace OPENATC_DALI_NAMESPACE
