/* What a custom operator may promise, so that the compiler treats it as it does a built-in one.
 * It serves C99 and C++, and every style of plugin. `opptool test` checks each claim.
 *
 *   OPENATC_CLAIM(Scale, OPENATC_PURE | OPENATC_ELEMENTWISE | OPENATC_IN_PLACE);
 */
#ifndef OPENATC_CLAIMS_H_
#define OPENATC_CLAIMS_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum openatc_claim {
  /* Equal inputs give equal outputs, and a run has no other effect. */
  OPENATC_PURE = 1,
  /* Each output has the shape that the inputs broadcast to, as in NumPy, and each of its elements
   * depends only on that element of each input. */
  OPENATC_ELEMENTWISE = 2,
  /* The kernel is right even if output 0 is the memory of input 0. */
  OPENATC_IN_PLACE = 4,
  /* The operator has a bool attribute `channels_last`. Where the compiler sets it, each input and
   * output that has the rank of input 0 has its axis 1 moved to the end. */
  OPENATC_CHANNELS_LAST = 8
} openatc_claim;

/* Claims count only if they come from the library that has the operator's kernel. Gives 0 for
 * success. It is weak, so that a library which is also loaded by another host finds it null. */
__attribute__((weak, visibility("default"))) int openatc_register_claims(const char* op_name,
                                                                         uint64_t claims);

#ifdef __cplusplus
}
#endif

/* At file scope, once for each operator. */
#define OPENATC_CLAIM(op, claims)                                         \
  __attribute__((constructor)) static void openatc_claim_for_##op(void) { \
    if (openatc_register_claims) openatc_register_claims(#op, claims);    \
  }                                                                       \
  struct openatc_claim_takes_a_semicolon

#endif /* OPENATC_CLAIMS_H_ */
