#include "kernels/simd/isa.h"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "base/log.h"
#include "kernels/simd/cpu_features.h"

namespace openatc {
namespace {

// Not inlined, so that every dispatch stays a few instructions.
[[gnu::noinline]] Isa CapFromEnvironment() {
  const char* name = std::getenv("OPENATC_ISA");
  if (name == nullptr || *name == '\0') return Isa::kAmx;
  for (const Isa isa : {Isa::kPortable, Isa::kAvx2, Isa::kAvx512, Isa::kAmx}) {
    if (IsaName(isa) == name) return isa;
  }
  Warn(std::string("OPENATC_ISA=") + name + " is ignored; use amx, avx512, avx2 or portable");
  return Isa::kAmx;
}

Isa& Active() {
  static Isa isa = std::min(SupportedIsa(), CapFromEnvironment());
  return isa;
}

}  // namespace

std::string_view IsaName(Isa isa) {
  if (isa == Isa::kAmx) return "amx";
  if (isa == Isa::kAvx512) return "avx512";
  return isa == Isa::kAvx2 ? "avx2" : "portable";
}

Isa SupportedIsa() {
  if (ThisCpu().amx) return Isa::kAmx;
  if (ThisCpu().x86_64_v4) return Isa::kAvx512;
  return ThisCpu().x86_64_v3 ? Isa::kAvx2 : Isa::kPortable;
}

Isa ActiveIsa() { return Active(); }

void CapIsa(Isa cap) { Active() = std::min(SupportedIsa(), cap); }

}  // namespace openatc
