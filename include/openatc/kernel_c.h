/* Declares, implements and lists operators, from C99 or any language that calls C. C++ plugins use
 * kernel.h.
 *
 * Functions and callbacks that return an int give 0 for success. A structure that has a
 * `struct_size`, or that the library returns singly, may grow at the end; others never change. */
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

/* An input or output of a node: a row-major tensor. The elements of an input of strings are
 * openatc_string, and those of an output are written with openatc_context_set_string. */
typedef struct openatc_operand {
  openatc_dtype dtype;
  int rank;            /* -1 if it is not known */
  const int64_t* dims; /* -1 for each that is not known */
  /* Only in `run`, and never NULL there once the shape is known. An input's is read-only. On
   * CUDA it is a device pointer, and on OpenCL a cl_mem that begins with the tensor. */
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
/* What the node was in its ONNX model, as "DOMAIN::OPSET::TYPE"; "" if no schema took it from one.
 */
const char* openatc_context_origin(const openatc_context* context);
/* The file that registered the running callback; "" for the application. For a library that is
 * embedded in a model it is only a label. */
const char* openatc_context_library(const openatc_context* context);
/* For a library in op_impl/cpu/aicpu_kernel/impl, embedded or not: the content of the .ini and
 * .json files of op_impl/cpu/config, in the order of their names. NULL past the last. */
const char* openatc_context_config_file(const openatc_context* context, size_t index,
                                        const char** name, size_t* size);

/* A dynamic port counts once for each value. NULL for one that is left out, and past the last. */
size_t openatc_context_num_inputs(const openatc_context* context);
size_t openatc_context_num_outputs(const openatc_context* context);
const openatc_operand* openatc_context_input(const openatc_context* context, size_t index);
const openatc_operand* openatc_context_output(const openatc_context* context, size_t index);

/* The names of the node's values in the compiled graph. "" for one that it does not have. */
const char* openatc_context_input_name(const openatc_context* context, size_t index);
const char* openatc_context_output_name(const openatc_context* context, size_t index);
/* The element type that the source model states for an output, or OPENATC_UNDEFINED. */
openatc_dtype openatc_context_stated_type(const openatc_context* context, size_t index);

/* How many values the port of this name has, and the index of the first. 0 for an unknown name. */
size_t openatc_context_input_range(const openatc_context* context, const char* port, size_t* first);
size_t openatc_context_output_range(const openatc_context* context, const char* port,
                                    size_t* first);

/* The element type of the first input that has this symbol in the schema, or OPENATC_UNDEFINED. */
openatc_dtype openatc_context_symbol_type(const openatc_context* context, const char* symbol);

/* The node's attributes, defaults included. */
const openatc_attr* openatc_context_attrs(const openatc_context* context, size_t* count);

/* In a rule: an input's elements, or NULL while they are not known. Asking has the rule called
 * again when they are, and whenever they change. */
const void* openatc_context_input_values(openatc_context* context, size_t index);

/* From `create` on, on the CPU: the elements of an input that is a constant of numbers, or NULL.
 * They last as long as the state. */
const void* openatc_context_constant(const openatc_context* context, size_t index);

/* In a rule, says what an output will be. In `run`, makes an output that the rule left open, even
 * in rank; one that exists must have this shape already. OPENATC_UNDEFINED keeps the element type.
 */
const openatc_operand* openatc_context_set_output(openatc_context* context, size_t index,
                                                  openatc_dtype dtype, size_t rank,
                                                  const int64_t* dims);

/* In a rule, gives an output's element type and says nothing of its shape. */
int openatc_context_set_output_type(openatc_context* context, size_t index, openatc_dtype dtype);

/* In `run`, from any thread: copies text into an element of an output of strings that has been
 * made. The elements begin empty. */
int openatc_context_set_string(openatc_context* context, size_t index, size_t element,
                               const char* text, size_t size);

/* In `run`, from any thread: uninitialised host memory, aligned to 64 bytes. Later runs reuse it.
 */
void* openatc_context_scratch(openatc_context* context, size_t bytes);

/* The size of the model's pool in `prepare` and `run`, and otherwise 1. */
int openatc_context_threads(const openatc_context* context);
/* In `run`: covers [0, count) with ranges, on the pool. `cost` is roughly the scalar operations for
 * one item: work too small to repay waking a thread stays on the caller's. */
int openatc_context_parallel_for(openatc_context* context, int64_t count, int64_t cost,
                                 void (*job)(void* user, int64_t begin, int64_t end), void* user);

/* Fails the callback, from any thread. Returns a status for the callback to return. */
int openatc_context_fail(openatc_context* context, const char* message);

/* In `compile`: bytes for the model to hold. A later call replaces them. */
int openatc_context_store(openatc_context* context, const void* data, size_t bytes);
/* From `create` on: those bytes, which last as long as the state. NULL if none were stored. */
const void* openatc_context_stored(const openatc_context* context, size_t* bytes);

/* Devices. Their names are "cpu", "cuda" and "opencl". */

typedef struct openatc_device {
  const char* name;
  const char* description; /* the driver's name for it */
  void* context;           /* the primary CUcontext, or a cl_context; NULL for the CPU */
  void* id;                /* the cl_device_id; otherwise NULL */
  int ordinal;             /* among those of its kind; on CUDA, the CUdevice */
} openatc_device;

/* Loads the driver if need be. The result lasts as long as the process. NULL if there is no such
 * device: the reason goes to the error of the plugin's callback that asked, or else to a warning.
 */
const openatc_device* openatc_open_device(const char* name);

/* The name of the device that the node is placed on. Asking opens nothing. A rule sees "cpu". */
const char* openatc_context_device(const openatc_context* context);
/* From `create` on: the session's cudaStream_t or in-order cl_command_queue; NULL on the CPU. A
 * kernel queues its work there and returns. On CUDA, the device's context is current. */
void* openatc_context_stream(const openatc_context* context);
/* As openatc_context_scratch, on the node's device. Work that `run` queued may use it. */
void* openatc_context_device_scratch(openatc_context* context, size_t bytes);

typedef enum openatc_copy_kind {
  OPENATC_HOST_TO_DEVICE,
  OPENATC_DEVICE_TO_HOST,
  OPENATC_DEVICE_TO_DEVICE
} openatc_copy_kind;

/* From `create` on: copies in the order of the stream. Offsets are in bytes. On return the host's
 * side is finished with: it may be changed, or read. On the CPU all memory is the host's. */
int openatc_context_copy(openatc_context* context, openatc_copy_kind kind, void* to,
                         size_t to_offset, const void* from, size_t from_offset, size_t bytes);
/* Waits for all that is queued on the stream. */
int openatc_context_synchronize(openatc_context* context);

/* The verbose log, on standard error. Its level begins as OPENATC_VERBOSE or ITEX_VERBOSE says, or
 * else as 0. From 1 on, it has each registration, kernel choice and execution. */
int openatc_verbosity(void);
void openatc_set_verbosity(int level);
/* Writes a line if the log's level is at least `level`. From any thread. */
void openatc_log(int level, const char* text);
/* Shows a warning as the library shows its own, whatever the level. From any thread. */
void openatc_warn(const char* text);

/* Registration, usually as a library loads. All but `user` is copied. A registration that is
 * refused also gets a warning that says why. */

typedef struct openatc_type_constraint {
  const char* name; /* of a type symbol, a port, or a dtype attribute */
  uint64_t dtypes;  /* bit N allows the openatc_dtype N */
} openatc_type_constraint;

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

  const char* device;                         /* NULL is "cpu" */
  const openatc_type_constraint* constraints; /* a node must meet them all */
  size_t num_constraints;
  /* The ports, by name, whose data a device's kernel wants in the host's memory. */
  const char* const* host_ports;
  size_t num_host_ports;
  /* For each node, when the model is compiled, where there may be no device. It sees what `create`
   * will, and the data of constant inputs, and may call openatc_context_store. */
  int (*compile)(openatc_context* context, void* user);
} openatc_kernel;

/* The operator is declared by a schema or a REG_OP, in any library, loaded before or after. It may
 * have many kernels: a node gets the first that was registered for its device and its types. */
int openatc_register_kernel(const char* op_name, const openatc_kernel* kernel);

typedef enum openatc_arity { OPENATC_REQUIRED, OPENATC_OPTIONAL, OPENATC_DYNAMIC } openatc_arity;

typedef struct openatc_schema_port {
  const char* name;
  openatc_arity arity; /* outputs are not optional */
  /* Ports with one symbol have one element type, among the `dtypes` of the first. Where a dtype
   * attribute has the symbol's name, that is the type. May be NULL. */
  const char* symbol;
  uint64_t dtypes; /* bit N allows the openatc_dtype N; 0 allows all */
  /* For a dynamic port, or NULL: the int attribute that gives its number of values. A node may
   * leave out one such attribute for its inputs and one for its outputs, which are then filled in.
   * Of several dynamic inputs, or outputs, each needs one. */
  const char* count;
} openatc_schema_port;

typedef enum openatc_schema_flag {
  /* The rule also runs while an input's rank is not known. */
  OPENATC_RULE_TAKES_UNRANKED = 1,
  /* Callbacks see only the attributes that the node gives; the defaults are for listings. An
   * attribute that is not required may then have no values. */
  OPENATC_KERNEL_APPLIES_DEFAULTS = 2,
  /* An ONNX node may have attributes that the schema lacks, and callbacks see them as they are. */
  OPENATC_TAKES_ANY_ATTRIBUTE = 4,
  /* Its rule and its kernels for the CPU handle strings. Otherwise a node with any is refused. */
  OPENATC_TAKES_STRINGS = 8
} openatc_schema_flag;

typedef struct openatc_schema {
  size_t struct_size;
  const char* name;
  const char* doc;
  const openatc_schema_port* inputs;
  size_t num_inputs;
  const openatc_schema_port* outputs;
  size_t num_outputs;
  const openatc_attr* attrs; /* of any kind but tensors, and lists of them */
  size_t num_attrs;
  /* The shape rule, for inputs of known rank. Without one, `run` makes every output. */
  int (*infer)(openatc_context* context, void* user);
  void* user;
  uint64_t flags; /* of openatc_schema_flag */
} openatc_schema;

int openatc_register_schema(const openatc_schema* schema);

/* Listing */

typedef struct openatc_operator {
  const openatc_schema* schema; /* without its rule; a REG_OP's has no doc and no port types */
  const char* library;          /* of the kernel; "" for the application */
  const char* const* devices;   /* those on which it has a kernel, "cpu" included */
  size_t num_devices;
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
