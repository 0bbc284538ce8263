// Which instruction set the kernels use.
#pragma once

#include <cstdint>
#include <string_view>

namespace openatc {

// From narrowest to widest. AMX is AVX-512 with Intel's matrix unit.
enum class Isa : uint8_t { kPortable, kAvx2, kAvx512, kAmx };

// "portable", "avx2", "avx512" or "amx".
std::string_view IsaName(Isa isa);

// The widest set that this CPU runs.
Isa SupportedIsa();

// The set in use: the supported one, capped by the environment variable OPENATC_ISA.
Isa ActiveIsa();

// Replaces the cap. No kernel may be running.
void CapIsa(Isa cap);

}  // namespace openatc
