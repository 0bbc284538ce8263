#include "kernels/simd/amx.h"

#include <algorithm>

#include "kernels/simd/isa.h"

#ifdef __x86_64__
#include <asm/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace openatc {

#ifdef __x86_64__
bool HasAmx() {
  if (ActiveIsa() != Isa::kAmx) return false;
  // Linux refuses if some thread's signal stack has no room for the tiles.
  constexpr int kTileData = 18;
  static const bool kIsAllowed = syscall(SYS_arch_prctl, ARCH_REQ_XCOMP_PERM, kTileData) == 0;
  return kIsAllowed;
}

AmxScope::AmxScope(int64_t rows) {
  struct alignas(64) {
    uint8_t palette[16] = {1};
    uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
    uint8_t rows[16] = {0, 0, 0, 0, 0, 0, kAmxRows, kAmxRows};
  } configuration;
  std::fill_n(configuration.rows, 6, rows);
  asm volatile("ldtilecfg %0" : : "m"(configuration));
}

AmxScope::~AmxScope() { asm volatile("tilerelease"); }
#else
bool HasAmx() { return false; }
#endif

}  // namespace openatc
