#include "compat/acl/rtc/instruction_sets.h"

#include <sys/auxv.h>

#include <cstdint>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace openatc::acl {

std::vector<InstructionSet> InstructionSets() {
#if defined(__x86_64__)
  // From CPUID, since g++ 12's __builtin_cpu_supports finds nothing on a Hygon or a Zhaoxin.
  struct Leaf {
    explicit Leaf(uint32_t leaf, uint32_t subleaf = 0) {
      __get_cpuid_count(leaf, subleaf, &eax, &ebx, &ecx, &edx);
    }
    uint32_t eax = 0, ebx = 0, ecx = 0, edx = 0;
  };
  const uint32_t basic = Leaf(1).ecx;
  const uint32_t amd = Leaf(0x80000001).ecx;
  const Leaf more(7);
  const uint32_t newer = more.eax >= 1 ? Leaf(7, 1).eax : 0;
  // A set counts only if the operating system saves its registers.
  uint32_t saved = 0;
  if ((basic & bit_OSXSAVE) != 0) asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  const auto mask = [&](uint32_t state) { return (saved & state) == state ? ~0U : 0U; };
  const uint32_t ymm = mask(0x06);
  const uint32_t zmm = mask(0xe6);
  const uint32_t tiles = mask(0x60000);
  // clang-format off
#define X86(macro, name, bits) {"__" #macro "__", name, ((bits) & bit_##macro) != 0}
  return {{"", "x86_64", true},
          X86(SSE3, "sse3", basic), X86(SSSE3, "ssse3", basic), X86(SSE4_1, "sse4.1", basic),
          X86(SSE4_2, "sse4.2", basic), X86(POPCNT, "popcnt", basic), X86(AES, "aes", basic),
          X86(PCLMUL, "pclmul", basic), X86(MOVBE, "movbe", basic), X86(LZCNT, "lzcnt", amd),
          X86(BMI, "bmi", more.ebx), X86(BMI2, "bmi2", more.ebx), X86(ADX, "adx", more.ebx),
          X86(SHA, "sha", more.ebx), X86(GFNI, "gfni", more.ecx),
          {"__SSE4A__", "sse4a", (amd & bit_SSE4a) != 0},
          X86(AVX, "avx", basic & ymm), X86(FMA, "fma", basic & ymm),
          X86(F16C, "f16c", basic & ymm), X86(FMA4, "fma4", amd & ymm), X86(XOP, "xop", amd & ymm),
          X86(AVX2, "avx2", more.ebx & ymm), X86(VAES, "vaes", more.ecx & ymm),
          X86(VPCLMULQDQ, "vpclmulqdq", more.ecx & ymm), X86(AVXVNNI, "avxvnni", newer & ymm),
          X86(AVX512F, "avx512f", more.ebx & zmm), X86(AVX512VL, "avx512vl", more.ebx & zmm),
          X86(AVX512BW, "avx512bw", more.ebx & zmm), X86(AVX512DQ, "avx512dq", more.ebx & zmm),
          X86(AVX512CD, "avx512cd", more.ebx & zmm), X86(AVX512IFMA, "avx512ifma", more.ebx & zmm),
          X86(AVX512VBMI, "avx512vbmi", more.ecx & zmm),
          X86(AVX512VBMI2, "avx512vbmi2", more.ecx & zmm),
          X86(AVX512VNNI, "avx512vnni", more.ecx & zmm),
          X86(AVX512BITALG, "avx512bitalg", more.ecx & zmm),
          X86(AVX512VPOPCNTDQ, "avx512vpopcntdq", more.ecx & zmm),
          X86(AVX512BF16, "avx512bf16", newer & zmm), X86(AVX512FP16, "avx512fp16", more.edx & zmm),
          // The compilers' names for these bits differ.
          {"__AMX_BF16__", "amx-bf16", (more.edx & tiles & (1U << 22)) != 0},
          {"__AMX_TILE__", "amx-tile", (more.edx & tiles & (1U << 24)) != 0},
          {"__AMX_INT8__", "amx-int8", (more.edx & tiles & (1U << 25)) != 0}};
  // clang-format on
#elif defined(__aarch64__)
  const auto has = [](unsigned long word, unsigned long bit) {
    return (getauxval(word) & bit) != 0;
  };
  return {{"", "aarch64", true},
          {"__ARM_FEATURE_ATOMICS", "lse", has(AT_HWCAP, HWCAP_ATOMICS)},
          {"__ARM_FEATURE_FP16_VECTOR_ARITHMETIC", "fp16", has(AT_HWCAP, HWCAP_ASIMDHP)},
          {"__ARM_FEATURE_DOTPROD", "dotprod", has(AT_HWCAP, HWCAP_ASIMDDP)},
          {"__ARM_FEATURE_SVE", "sve", has(AT_HWCAP, HWCAP_SVE)},
          {"__ARM_FEATURE_SVE2", "sve2", has(AT_HWCAP2, HWCAP2_SVE2)},
          {"__ARM_FEATURE_MATMUL_INT8", "i8mm", has(AT_HWCAP2, HWCAP2_I8MM)},
          {"__ARM_FEATURE_BF16_VECTOR_ARITHMETIC", "bf16", has(AT_HWCAP2, HWCAP2_BF16)}};
#else
  return {};
#endif
}

}  // namespace openatc::acl
