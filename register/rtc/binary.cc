#include "register/rtc/binary.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <sys/auxv.h>
#include <xxhash.h>

#include <cstring>
#include <vector>

#include "base/log.h"
#include "register/ge/guard.h"

namespace openatc {
namespace {

constexpr char kMagic[8] = {'O', 'A', 'T', 'C', 'R', 'T', 'C', '1'};

struct Head {
  char magic[8];
  uint64_t checksum;  // of all that follows the head
  uint64_t needs_size;
  uint64_t library_size;
};

struct InstructionSet {
  std::string_view macro;
  std::string_view name;
  bool is_present;
};

// Those that a compiler uses unasked, or that kernels use through intrinsics.
std::vector<InstructionSet> InstructionSets() {
#if defined(__x86_64__)
#define X86(macro, name) {"__" macro "__", name, __builtin_cpu_supports(name) != 0}
  // clang-format off
  return {{"", "x86_64", true},
          X86("SSE3", "sse3"), X86("SSSE3", "ssse3"), X86("SSE4_1", "sse4.1"),
          X86("SSE4_2", "sse4.2"), X86("SSE4A", "sse4a"), X86("POPCNT", "popcnt"),
          X86("AES", "aes"), X86("PCLMUL", "pclmul"), X86("BMI", "bmi"), X86("BMI2", "bmi2"),
          X86("AVX", "avx"), X86("AVX2", "avx2"), X86("FMA", "fma"), X86("FMA4", "fma4"),
          X86("XOP", "xop"), X86("GFNI", "gfni"), X86("VPCLMULQDQ", "vpclmulqdq"),
          X86("AVX512F", "avx512f"), X86("AVX512VL", "avx512vl"), X86("AVX512BW", "avx512bw"),
          X86("AVX512DQ", "avx512dq"), X86("AVX512CD", "avx512cd"),
          X86("AVX512IFMA", "avx512ifma"), X86("AVX512VBMI", "avx512vbmi"),
          X86("AVX512VBMI2", "avx512vbmi2"), X86("AVX512VNNI", "avx512vnni"),
          X86("AVX512BITALG", "avx512bitalg"), X86("AVX512VPOPCNTDQ", "avx512vpopcntdq"),
          X86("AVX512BF16", "avx512bf16"),
#if !defined(__clang__)
          X86("F16C", "f16c"), X86("LZCNT", "lzcnt"), X86("MOVBE", "movbe"), X86("ADX", "adx"),
          X86("SHA", "sha"), X86("VAES", "vaes"), X86("AVXVNNI", "avxvnni"),
          X86("AVX512FP16", "avx512fp16"), X86("AMX_TILE", "amx-tile"),
          X86("AMX_INT8", "amx-int8"), X86("AMX_BF16", "amx-bf16"),
#endif
  };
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

Status CheckInstructionSets(std::string_view needs) {
  const std::vector<InstructionSet> sets = InstructionSets();
  llvm::SmallVector<llvm::StringRef> names;
  llvm::SplitString(needs, names);
  llvm::erase_if(names, [&](std::string_view name) {
    return llvm::any_of(sets, [&](const auto& set) { return set.name == name && set.is_present; });
  });
  if (names.empty()) return OkStatus();
  return Unsupported(
      "the kernel was compiled for {}, which this CPU lacks; compile the model on this kind of "
      "machine, or have the plugin ask for no instruction set",
      llvm::join(names, ", "));
}

}  // namespace

std::string PackKernelBinary(std::string_view library, std::string_view macros) {
  std::string body;
  for (const InstructionSet& set : InstructionSets()) {
    if (set.macro.empty() || macros.find(fmt::format("#define {} ", set.macro)) != macros.npos) {
      body.append(set.name).append(" ");
    }
  }
  Head head{.needs_size = body.size(), .library_size = library.size()};
  body.append(library);
  std::memcpy(head.magic, kMagic, sizeof(kMagic));
  head.checksum = XXH3_64bits(body.data(), body.size());
  return std::string(reinterpret_cast<const char*>(&head), sizeof(head)) + body;
}

Result<std::string_view> UnpackKernelBinary(std::string_view bytes) {
  Head head{};
  if (bytes.size() >= sizeof(head)) std::memcpy(&head, bytes.data(), sizeof(head));
  if (std::memcmp(head.magic, kMagic, sizeof(kMagic)) != 0) {
    return Invalid("the bytes did not come from aclrtcGetBinData; NPU binaries cannot be loaded");
  }
  const std::string_view body = bytes.substr(sizeof(head));
  if (head.needs_size > body.size() || head.library_size > body.size() - head.needs_size ||
      XXH3_64bits(body.data(), head.needs_size + head.library_size) != head.checksum) {
    return Invalid("the kernel's bytes are cut short or altered");
  }
  RETURN_IF_ERROR(CheckInstructionSets(body.substr(0, head.needs_size)));
  return body.substr(head.needs_size, head.library_size);
}

aclError RefuseRtcCall(aclError code, std::string_view reason) {
  if (!ExplainToCaller(reason)) Warn(reason);
  return code;
}

}  // namespace openatc
