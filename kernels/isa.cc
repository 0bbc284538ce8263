#include "kernels/isa.h"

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
#ifdef __x86_64__
  // Highway could tell, but linking its library slows every start: it calibrates a timer as it
  // loads.
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("x86-64-v3")) return Isa::kPortable;
  return __builtin_cpu_supports("x86-64-v4") ? Isa::kAvx512 : Isa::kAvx2;
#else
  return Isa::kPortable;
#endif
}

Isa ActiveIsa() { return Active(); }

void CapIsa(Isa cap) { Active() = std::min(SupportedIsa(), cap); }

}  // namespace openatc
