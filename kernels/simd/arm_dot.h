#pragma once

// Starts an asm statement with sdot or udot, which may run only with `arm_dot`. It widens what the
// assembler accepts and not what the compiler emits, so the code around it runs on any Arm CPU.
#ifdef __ARM_FEATURE_DOTPROD
#define WITH_ARM_DOT ""
#else
#define WITH_ARM_DOT ".arch armv8.2-a+dotprod+fp16+crypto\n"
#endif
