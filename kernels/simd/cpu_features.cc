// g++ 12's __builtin_cpu_supports knows only Intel and AMD, and finds nothing on a Hygon or a
// Zhaoxin. Highway could tell, but linking its library slows every start: it calibrates a timer.
#include "kernels/simd/cpu_features.h"

#include <cstdint>

#ifdef __x86_64__
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace openatc {
namespace {

#ifdef __x86_64__
// Zeros, if the CPU has no such leaf.
struct CpuidLeaf {
  explicit CpuidLeaf(uint32_t leaf, uint32_t subleaf = 0) {
    __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx);
  }

  uint32_t eax = 0;
  uint32_t ebx = 0;
  uint32_t ecx = 0;
  uint32_t edx = 0;
};

bool HasAll(uint32_t bits, uint32_t wanted) { return (bits & wanted) == wanted; }

// The registers that the operating system saves. Only for a CPU with OSXSAVE.
constexpr uint32_t kYmmState = 0x06;
constexpr uint32_t kZmmState = 0xe6;
constexpr uint32_t kTileState = 0x60000;
uint32_t SavedState() {
  uint32_t state = 0;
  asm volatile("xgetbv" : "=a"(state) : "c"(0) : "edx");
  return state;
}

CpuFeatures Detect() {
  const CpuidLeaf basic(1);
  const CpuidLeaf extended(7);
  CpuFeatures cpu;
  cpu.x86_64_v3 = HasAll(basic.ecx, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT |
                                        bit_MOVBE | bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C) &&
                  HasAll(extended.ebx, bit_AVX2 | bit_BMI | bit_BMI2) &&
                  HasAll(CpuidLeaf(0x80000001).ecx, bit_LZCNT) && HasAll(SavedState(), kYmmState);
  if (!cpu.x86_64_v3) return cpu;
  cpu.x86_64_v4 = HasAll(extended.ebx,
                         bit_AVX512F | bit_AVX512BW | bit_AVX512CD | bit_AVX512DQ | bit_AVX512VL) &&
                  HasAll(SavedState(), kZmmState);
  cpu.has_spare_adders = CpuidLeaf(0).ebx == signature_AMD_ebx;
  const uint32_t newer = extended.eax >= 1 ? CpuidLeaf(7, 1).eax : 0;
  cpu.avx_vnni = HasAll(newer, bit_AVXVNNI);
  cpu.avx512_vnni = cpu.x86_64_v4 && HasAll(extended.ecx, bit_AVX512VNNI);
  cpu.avx512_bf16 = cpu.x86_64_v4 && HasAll(newer, bit_AVX512BF16);
  // g++ and Clang name these bits differently.
  constexpr uint32_t kAmxBf16TileAndInt8 = 0xdU << 22;
  cpu.amx = cpu.avx512_bf16 && cpu.avx512_vnni && HasAll(extended.edx, kAmxBf16TileAndInt8) &&
            HasAll(SavedState(), kTileState);
  return cpu;
}
#elif defined(__aarch64__)
CpuFeatures Detect() { return {.arm_dot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0}; }
#else
CpuFeatures Detect() { return {}; }
#endif

}  // namespace

const CpuFeatures& ThisCpu() {
  static const CpuFeatures kFeatures = Detect();
  return kFeatures;
}

}  // namespace openatc
