#include "kernels/simd/amx.h"

#include <algorithm>

#include "kernels/simd/isa.h"

#ifdef __x86_64__
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace openatc {

#ifdef __x86_64__
bool HasAmx() {
  if (ActiveIsa() != Isa::kAmx) return false;
  // Linux refuses if some thread's signal stack has no room for the tiles.
  constexpr int kRequestPermission = 0x1023;  // Headers before Linux 5.16 lack it.
  constexpr int kTileData = 18;
  static const bool kIsAllowed = syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  return kIsAllowed;
}

AmxScope::AmxScope(int64_t rows) {
  asm volatile("sttilecfg %0" : "=m"(outer_));
  Configuration own{{1}, {}, {}};
  std::fill_n(own.row_bytes, 8, kAmxRowBytes);
  std::fill_n(own.rows, 8, kAmxRows);
  std::fill_n(own.rows, 6, rows);
  asm volatile("ldtilecfg %0" : : "m"(own));
}

AmxScope::~AmxScope() {
  if (outer_.palette[0] == 0) {
    asm volatile("tilerelease");
  } else {
    asm volatile("ldtilecfg %0" : : "m"(outer_));
  }
}
#else
bool HasAmx() { return false; }
#endif

}  // namespace openatc
