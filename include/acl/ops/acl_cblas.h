/* Of the aclblas calls there is only aclblasGemmEx. This header is C99. */
#pragma once

#include "acl/acl.h"

typedef enum aclTransType { ACL_TRANS_N, ACL_TRANS_T, ACL_TRANS_NZ, ACL_TRANS_NZ_T } aclTransType;

typedef enum aclComputeType {
  ACL_COMPUTE_HIGH_PRECISION,
  ACL_COMPUTE_LOW_PRECISION
} aclComputeType;

#ifdef __cplusplus
extern "C" {
#endif

/* Submits c = alpha * a * b + beta * c, for dense row-major matrices of m x k, k x n and m x n.
 * `alpha` and `beta` have c's type. Each leading dimension is -1 or the length of a row. The NZ
 * layouts and a transposed c are refused. The operator GEMM is compiled at the first call. */
ACL_FUNC_VISIBILITY aclError aclblasGemmEx(aclTransType transpose_a, aclTransType transpose_b,
                                           aclTransType transpose_c, int m, int n, int k,
                                           const void* alpha, const void* a, int lda,
                                           aclDataType type_a, const void* b, int ldb,
                                           aclDataType type_b, const void* beta, void* c, int ldc,
                                           aclDataType type_c, aclComputeType precision,
                                           aclrtStream stream);

#ifdef __cplusplus
}
#endif
