/* Declares, implements and lists operators, from C99 or any language that calls C. C++ plugins use
 * kernel.h.
 *
 * Functions and callbacks that return an int give 0 for success. A structure that has a
 * `struct_size`, or that the library fills, only ever grows at the end; the others never change. */
#ifndef OPENATC_KERNEL_C_H_
#define OPENATC_KERNEL_C_H_

#include "openatc/interface_version.h"
#include "openatc/model_c.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What a callback sees. All of it is valid until the callback returns, and attributes as long as
 * the node's state. A call that is refused fails the callback, with the reason. */

typedef struct openatc_context openatc_context;

/* An input or output of a node: a row-major tensor of anything but strings. */
typedef struct openatc_operand {
  openatc_dtype dtype;
  int rank;            /* -1 if it is not known */
  const int64_t* dims; /* -1 for each that is not known */
  /* Only in `run`, and never NULL there once the shape is known. An input's is read-only. */
  void* data;
  size_t bytes;
  /* The most that each dim can be, where the rule left an output open and gave ranges; or NULL. */
  const int64_t* max_dims;
} openatc_operand;

typedef enum openatc_attr_kind {
  OPENATC_ATTR_INT,    /* int64_t */
  OPENATC_ATTR_FLOAT,  /* float */
  OPENATC_ATTR_STRING, /* openatc_string */
  OPENATC_ATTR_BOOL,   /* int64_t */
  OPENATC_ATTR_DTYPE,  /* int64_t, an openatc_dtype */
  OPENATC_ATTR_TENSOR  /* openatc_tensor; a list of lists of ints is a list of i64 tensors */
} openatc_attr_kind;

/* An attribute of a node or, with its default, of a schema. */
typedef struct openatc_attr {
  const char* name;
  openatc_attr_kind kind;
  int is_list;
  int is_required; /* in a schema, where it then has no values */
  size_t count;
  const void* values;
} openatc_attr;

const char* openatc_context_node_name(const openatc_context* context);
const char* openatc_context_op_name(const openatc_context* context);
/* The file that registered the running callback; "" for the application. */
const char* openatc_context_library(const openatc_context* context);

/* A dynamic port counts once for each value. NULL for one that is left out, and past the last. */
size_t openatc_context_num_inputs(const openatc_context* context);
size_t openatc_context_num_outputs(const openatc_context* context);
const openatc_operand* openatc_context_input(const openatc_context* context, size_t index);
const openatc_operand* openatc_context_output(const openatc_context* context, size_t index);

/* The node's attributes, defaults included. */
const openatc_attr* openatc_context_attrs(const openatc_context* context, size_t* count);

/* In a rule: an input's elements, or NULL while they are not known. Asking has the rule called
 * again when they are, and whenever they change. */
const void* openatc_context_input_values(openatc_context* context, size_t index);

/* In a rule, says what an output will be. In `run`, makes an output that the rule left open; one
 * that exists must have this shape already. OPENATC_UNDEFINED keeps the element type. */
const openatc_operand* openatc_context_set_output(openatc_context* context, size_t index,
                                                  openatc_dtype dtype, size_t rank,
                                                  const int64_t* dims);

/* In `run`, from any thread: uninitialised memory, aligned to 64 bytes. Later runs reuse it. */
void* openatc_context_scratch(openatc_context* context, size_t bytes);

/* The size of the model's pool in `prepare` and `run`, and otherwise 1. */
int openatc_context_threads(const openatc_context* context);
/* In `run`: covers [0, count) with ranges, on the pool. `cost` is roughly the scalar operations for
 * one item: work too small to repay waking a thread stays on the caller's. */
int openatc_context_parallel_for(openatc_context* context, int64_t count, int64_t cost,
                                 void (*job)(void* user, int64_t begin, int64_t end), void* user);

/* Fails the callback, from any thread. Returns a status for the callback to return. */
int openatc_context_fail(openatc_context* context, const char* message);

/* Registration, usually as a library loads. All but `user` is copied. A registration that is
 * refused also gets a warning that says why. */

/* Each node has a state in each session, and the calls on one state never overlap. Only `run` is
 * required. Without `create`, the state is `user`. */
typedef struct openatc_kernel {
  size_t struct_size;
  void* user;
  int (*create)(openatc_context* context, void* user, void** state);
  void (*destroy)(void* state); /* of a state that `create` made */
  /* Before the first run, and before each whose shapes may differ from the previous one's. */
  int (*prepare)(openatc_context* context, void* state);
  int (*run)(openatc_context* context, void* state);
} openatc_kernel;

/* The operator is declared by a schema or a REG_OP, in any library, loaded before or after. */
int openatc_register_kernel(const char* op_name, const openatc_kernel* kernel);

typedef enum openatc_arity { OPENATC_REQUIRED, OPENATC_OPTIONAL, OPENATC_DYNAMIC } openatc_arity;

typedef struct openatc_schema_port {
  const char* name;
  openatc_arity arity; /* outputs are not optional; one input and one output may be dynamic */
  /* Ports with one symbol have one element type, among the `dtypes` of the first. May be NULL. */
  const char* symbol;
  uint64_t dtypes; /* bit N allows the openatc_dtype N; 0 allows all */
} openatc_schema_port;

typedef struct openatc_schema {
  size_t struct_size;
  const char* name;
  const char* doc;
  const openatc_schema_port* inputs;
  size_t num_inputs;
  const openatc_schema_port* outputs;
  size_t num_outputs;
  const openatc_attr* attrs; /* ints, floats, strings and bools, and lists of them */
  size_t num_attrs;
  /* The shape rule, for inputs of known rank. Without one, `run` makes every output. */
  int (*infer)(openatc_context* context, void* user);
  void* user;
} openatc_schema;

int openatc_register_schema(const openatc_schema* schema);

/* Listing */

typedef struct openatc_operator {
  const openatc_schema* schema; /* without its rule; a REG_OP's has no doc and no port types */
  const char* library;          /* of the kernel; "" for the application */
} openatc_operator;

typedef struct openatc_operator_list openatc_operator_list;

/* Loads the packages that the environment names, and lists by name the operators that they and the
 * application both declare and implement. NULL if that fails. */
openatc_operator_list* openatc_list_operators(void);
/* Valid as long as the list. NULL past the last. */
const openatc_operator* openatc_operator_list_at(const openatc_operator_list* list, size_t index);
void openatc_operator_list_free(openatc_operator_list* list);

#ifdef __cplusplus
}
#endif

#endif /* OPENATC_KERNEL_C_H_ */
