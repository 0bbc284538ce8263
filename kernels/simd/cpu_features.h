// The instructions that this CPU has and the operating system has enabled.
#pragma once

namespace openatc {

// Those of other architectures are false.
struct CpuFeatures {
  bool x86_64_v3 = false;  // AVX2, FMA, F16C and more
  bool x86_64_v4 = false;  // AVX-512 F, BW, CD, DQ and VL
  bool avx_vnni = false;
  bool avx512_vnni = false;
  bool avx512_bf16 = false;
  bool amx = false;               // tiles of bfloat16 and of bytes
  bool has_spare_adders = false;  // vector adders that work beside the multipliers, as AMD Zen's do
  bool arm_dot = false;           // sdot and udot
};

const CpuFeatures& ThisCpu();

}  // namespace openatc
