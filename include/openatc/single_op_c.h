/* Compiles one GE operator in memory, as `atc --singleop` does from a file. This header is C99, and
 * its function is in libopenatc_compiler.so. */
#ifndef OPENATC_SINGLE_OP_C_H_
#define OPENATC_SINGLE_OP_C_H_

#include "openatc/model_info_c.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct openatc_single_op_port {
  openatc_dtype dtype; /* OPENATC_UNDEFINED if the port is absent */
  int format;          /* a ge::Format */
  size_t rank;
  const int64_t* dims; /* -1 is free, and the single dim -2 leaves the rank free */
  size_t num_ranges;
  const int64_t* ranges; /* [num_ranges][2]: smallest and largest, for each free dim or each dim */
  size_t constant_bytes;
  const void* constant; /* an input's value, if the model is for that one alone; or NULL */
} openatc_single_op_port;

typedef struct openatc_single_op_request {
  const char* type;
  size_t num_inputs;
  const openatc_single_op_port* inputs;
  size_t num_outputs;
  const openatc_single_op_port* outputs;
  size_t num_attrs;
  const openatc_single_op_attr* attrs;
} openatc_single_op_request;

/* The result is a tensor of bytes, for openatc_model_load_memory and then openatc_value_free. */
openatc_error* openatc_compile_single_op(const openatc_single_op_request* request,
                                         openatc_value** model);

#ifdef __cplusplus
}
#endif

#endif /* OPENATC_SINGLE_OP_C_H_ */
