// The instructions that this CPU has and the operating system has enabled.
#pragma once

namespace openatc {

// All false on other architectures than x86-64.
struct CpuFeatures {
  bool x86_64_v3 = false;  // AVX2, FMA, F16C and more
  bool x86_64_v4 = false;  // AVX-512 F, BW, CD, DQ and VL
  bool avx_vnni = false;
  bool avx512_vnni = false;
  bool avx512_bf16 = false;
};

const CpuFeatures& ThisCpu();

}  // namespace openatc
