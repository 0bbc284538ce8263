/* Loads and runs offline models, from C99 or any language that calls C. C++ programs use model.h.
 *
 * A function that can fail returns NULL on success, and otherwise an error for the caller to free.
 * Its results are then untouched, unless it says otherwise. A structure that has a `struct_size`,
 * or that the library returns a pointer to, may grow at the end. The others never change. */
#ifndef OPENATC_MODEL_C_H_
#define OPENATC_MODEL_C_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Numbered as in ONNX. A bool is a byte, 0 or 1. Every 6-, 4- and 2-bit element takes a byte: the
 * integers read as int8_t or uint8_t, and a float is the low bits. */
typedef enum openatc_dtype {
  OPENATC_UNDEFINED,
  OPENATC_F32,
  OPENATC_U8,
  OPENATC_I8,
  OPENATC_U16,
  OPENATC_I16,
  OPENATC_I32,
  OPENATC_I64,
  OPENATC_STRING,
  OPENATC_BOOL,
  OPENATC_F16,
  OPENATC_F64,
  OPENATC_U32,
  OPENATC_U64,
  OPENATC_C64,
  OPENATC_C128,
  OPENATC_BF16,
  OPENATC_F8E4M3FN,
  OPENATC_F8E4M3FNUZ,
  OPENATC_F8E5M2,
  OPENATC_F8E5M2FNUZ,
  OPENATC_U4,
  OPENATC_I4,
  OPENATC_F4E2M1,
  OPENATC_F8E8M0,
  OPENATC_U2,
  OPENATC_I2,
  OPENATC_F6E2M3,
  OPENATC_F6E3M2
} openatc_dtype;

typedef enum openatc_kind {
  OPENATC_NONE, /* an optional that holds nothing */
  OPENATC_TENSOR,
  OPENATC_SEQUENCE,
  OPENATC_MAP
} openatc_kind;

/* Errors */

typedef struct openatc_error openatc_error;

/* "PARAM_INVALID", "CORRUPT_FILE" and so on. */
const char* openatc_error_code(const openatc_error* error);
/* Place, cause and remedy, as the command line prints them. */
const char* openatc_error_message(const openatc_error* error);
void openatc_error_free(openatc_error* error);

/* Values. They are immutable, and may outlive the model that made them. */

typedef struct openatc_value openatc_value;

typedef struct openatc_string {
  const char* data; /* not terminated */
  size_t size;
} openatc_string;

/* A row-major array. The elements of a string tensor are openatc_string. */
typedef struct openatc_tensor {
  openatc_dtype dtype;
  size_t rank;
  const int64_t* dims;
  const void* data;
  size_t bytes;
} openatc_tensor;

/* Without `copy`, the value borrows the elements, which must stay until it is last used. Strings
 * are always copied. */
openatc_error* openatc_value_of_tensor(const openatc_tensor* tensor, int copy,
                                       openatc_value** value);
openatc_error* openatc_value_of_sequence(const openatc_value* const* items, size_t count,
                                         openatc_value** value);
/* From two tensors of rank 1 and one length. */
openatc_error* openatc_value_of_map(const openatc_value* keys, const openatc_value* values,
                                    openatc_value** value);
void openatc_value_free(openatc_value* value);

/* NULL is a value too, of kind OPENATC_NONE. */
openatc_kind openatc_value_kind(const openatc_value* value);
/* The pointers are valid as long as `value`. */
openatc_error* openatc_value_tensor(const openatc_value* value, openatc_tensor* tensor);
/* The items of a sequence. A map has two: its keys and its values. */
size_t openatc_value_num_items(const openatc_value* value);
openatc_error* openatc_value_item(const openatc_value* value, size_t index, openatc_value** item);

/* Models. Any number of threads may run one model at once. */

typedef struct openatc_model openatc_model;

/* Fill it with zeros, which are the defaults, and then set `struct_size`. */
typedef struct openatc_load_options {
  size_t struct_size;
  int threads;        /* counting the caller; 0 for all the cores that the process may use */
  int skip_checksums; /* of the weights */
  int copy;           /* read the file at once instead of mapping it */
  int borrow;         /* use the caller's memory, which outlives the model, instead of a copy */
  /* Run the operator libraries that `atc --embed_opp` put in the file. They are native code, with
   * all the rights of the process. */
  int trust_embedded_code;
  int reserved; /* 0 */
} openatc_load_options;

/* An input or output of a model. It is valid as long as the model. */
typedef struct openatc_port {
  const char* name;
  const char* type; /* "f32[batch,3]", "seq<i64[*]>" */
  openatc_kind kind;
  int is_optional;
  /* Of the tensor, of a sequence's items or of a map's values. */
  openatc_dtype dtype;
  int rank;            /* -1 if it is not known */
  const int64_t* dims; /* -1 for each that is free */
} openatc_port;

/* `options` may be NULL. */
openatc_error* openatc_model_load(const char* path, const openatc_load_options* options,
                                  openatc_model** model);
openatc_error* openatc_model_load_memory(const void* data, size_t size,
                                         const openatc_load_options* options,
                                         openatc_model** model);
void openatc_model_free(openatc_model* model);

size_t openatc_model_num_inputs(const openatc_model* model);
size_t openatc_model_num_outputs(const openatc_model* model);
/* NULL past the last. */
const openatc_port* openatc_model_input(const openatc_model* model, size_t index);
const openatc_port* openatc_model_output(const openatc_model* model, size_t index);

/* The inputs go by `names` or, if that is NULL, in the model's order. `outputs` has room for all of
 * the model's outputs, and the caller frees each. After a failure they are NULL. */
openatc_error* openatc_model_run(const openatc_model* model, const char* const* names,
                                 const openatc_value* const* inputs, size_t num_inputs,
                                 openatc_value** outputs);

/* The same, for a caller that keeps its outputs from run to run: each is NULL, or a value that this
 * call overwrites. With the same input shapes, a model without subgraphs then allocates nothing.
 * After a failure the values are empty, and still the caller's to free. */
openatc_error* openatc_model_run_into(const openatc_model* model, const char* const* names,
                                      const openatc_value* const* inputs, size_t num_inputs,
                                      openatc_value** outputs);

/* Stops the runs that it is given to, and no others. */
typedef struct openatc_cancel_token openatc_cancel_token;

openatc_error* openatc_cancel_token_create(openatc_cancel_token** token);
/* From any thread, or a signal handler. Each run with this token, now or later, fails as
 * "CANCELLED" before its next node or iteration. The model stays usable. */
void openatc_cancel_token_cancel(openatc_cancel_token* token);
/* Once no call uses it. */
void openatc_cancel_token_free(openatc_cancel_token* token);

/* Fill it with zeros, which are the defaults, and then set `struct_size`. */
typedef struct openatc_run_options {
  size_t struct_size;
  const openatc_cancel_token* cancel;
  /* Unless it is NULL, only these outputs are computed, and `outputs` has them in this order. */
  const char* const* output_names;
  size_t num_output_names;
  /* For a decoder: logits [batch,position,...] are computed for the last position alone. */
  int last_position;
  int reserved; /* 0 */
} openatc_run_options;

/* openatc_model_run_into with `options`, which may be NULL. */
openatc_error* openatc_model_run_with(const openatc_model* model, const char* const* names,
                                      const openatc_value* const* inputs, size_t num_inputs,
                                      const openatc_run_options* options, openatc_value** outputs);

/* The dims that a run would give its outputs, without running. Of `inputs`, one for each of the
 * model's, only types and dims are read. Each result is an i64 tensor of rank 1, with -1 for a dim
 * that depends on data, or is of kind OPENATC_NONE if even the rank does. The caller frees each. */
openatc_error* openatc_model_output_shapes(const openatc_model* model, const openatc_tensor* inputs,
                                           size_t num_inputs, openatc_value** shapes);

/* Streams: state that stays between runs, such as a decoder's caches. Any number of streams may
 * share a model, and each keeps it loaded. One call at a time may change a stream; another fails.
 * A call that fails or is cancelled leaves the stream as it was. */

typedef struct openatc_stream openatc_stream;

/* After each run, the output is the input's next value. */
typedef struct openatc_state {
  const char* input;
  const char* output;
} openatc_state;

/* With a `count` of 0, each "present" output goes to the "past" input of the same name. */
openatc_error* openatc_stream_create(const openatc_model* model, const openatc_state* state,
                                     size_t count, openatc_stream** stream);
/* The two then go their own ways. */
openatc_error* openatc_stream_copy(const openatc_stream* stream, openatc_stream** copy);
void openatc_stream_free(openatc_stream* stream);

/* The model's ports that are not state. They are valid as long as the stream. */
size_t openatc_stream_num_inputs(const openatc_stream* stream);
size_t openatc_stream_num_outputs(const openatc_stream* stream);
const openatc_port* openatc_stream_input(const openatc_stream* stream, size_t index);
const openatc_port* openatc_stream_output(const openatc_stream* stream, size_t index);

/* As openatc_model_run_with, on the stream's ports. State starts as zeros, or empty if it grows.
 * An input that `names` gives for a state replaces it, and a state in `output_names` is a copy.
 * While the caches have room, a step like the last allocates nothing. */
openatc_error* openatc_stream_run(openatc_stream* stream, const char* const* names,
                                  const openatc_value* const* inputs, size_t num_inputs,
                                  const openatc_run_options* options, openatc_value** outputs);

/* The positions so far, padding included. If no state grows, the number of runs. */
int64_t openatc_stream_length(const openatc_stream* stream);
openatc_error* openatc_stream_reset(openatc_stream* stream);
/* Forgets the positions from `length` on. It fails if a state has merged or dropped earlier ones.
 */
openatc_error* openatc_stream_truncate(openatc_stream* stream, int64_t length);
/* Gives the caches room for `length` positions. Otherwise they grow as needed. */
openatc_error* openatc_stream_reserve(openatc_stream* stream, int64_t length);

#ifdef __cplusplus
}
#endif

#endif /* OPENATC_MODEL_C_H_ */
