#include "kernels/isa.h"

#include <hwy/targets.h>

#include <algorithm>
#include <cstdlib>
#include <string>

#include "base/log.h"

namespace openatc {
namespace {

Isa CapFromEnvironment() {
  const char* name = std::getenv("OPENATC_ISA");
  if (name == nullptr || *name == '\0') return Isa::kAvx512;
  for (const Isa isa : {Isa::kPortable, Isa::kAvx2, Isa::kAvx512}) {
    if (IsaName(isa) == name) return isa;
  }
  Warn(std::string("OPENATC_ISA=") + name + " is ignored; use avx512, avx2 or portable");
  return Isa::kAvx512;
}

Isa& Active() {
  static Isa isa = std::min(SupportedIsa(), CapFromEnvironment());
  return isa;
}

}  // namespace

std::string_view IsaName(Isa isa) {
  if (isa == Isa::kAvx512) return "avx512";
  return isa == Isa::kAvx2 ? "avx2" : "portable";
}

Isa SupportedIsa() {
  static const int64_t targets = hwy::SupportedTargets();
  if ((targets & HWY_AVX3) != 0) return Isa::kAvx512;
  return (targets & HWY_AVX2) != 0 ? Isa::kAvx2 : Isa::kPortable;
}

Isa ActiveIsa() { return Active(); }

void CapIsa(Isa cap) { Active() = std::min(SupportedIsa(), cap); }

}  // namespace openatc
