/* What the source model and atc's flags recorded in an offline model, from C99. Every result is
 * valid as long as the model. Formats are numbered as ge::Format and aclFormat are. */
#ifndef OPENATC_MODEL_INFO_C_H_
#define OPENATC_MODEL_INFO_C_H_

#include "openatc/model_c.h"

#ifdef __cplusplus
extern "C" {
#endif

/* What the source model says about itself. A text has the file's own bytes, which may include NUL
 * and need not be UTF-8. A NUL follows it. One that the source lacks is empty. */

typedef struct openatc_metadata_entry {
  openatc_string key;
  openatc_string value;
} openatc_metadata_entry;

typedef struct openatc_description {
  openatc_string producer_name;
  openatc_string producer_version;
  int64_t model_version;
  openatc_string domain;
  openatc_string doc_string;
  openatc_string graph_name;
  openatc_string graph_doc_string;
  size_t num_metadata;
  const openatc_metadata_entry* metadata; /* ONNX's metadata_props, with each key once */
} openatc_description;

const openatc_description* openatc_model_description(const openatc_model* model);

/* The value of one of metadata_props. NULL if the model has no such key. */
const openatc_string* openatc_model_metadata(const openatc_model* model, const char* key);

/* Gears: the sizes that a model accepts for its free dims. A run takes its gear from the dims of
 * its inputs, and is refused if there is none. */

typedef enum openatc_gear_kind {
  OPENATC_GEARS_NONE,
  OPENATC_GEARS_BATCH,      /* --dynamic_batch_size: a choice is the batch size */
  OPENATC_GEARS_IMAGE_SIZE, /* --dynamic_image_size: a choice is a height and a width */
  OPENATC_GEARS_DIMS        /* --dynamic_dims: a choice has a size for each -1 of --input_shape */
} openatc_gear_kind;

/* A dim of an input, which a choice fills with its size number `column`. Of columns that are equal
 * in every choice, it is the first. */
typedef struct openatc_gear_dim {
  size_t input;
  size_t axis;
  size_t column;
} openatc_gear_dim;

typedef struct openatc_gears {
  openatc_gear_kind kind;
  size_t num_choices;
  size_t num_columns;
  const int64_t* sizes; /* [num_choices][num_columns], in the order of the flag */
  size_t num_dims;
  const openatc_gear_dim* dims; /* every free dim of the inputs */
} openatc_gears;

/* NULL if the model has none. */
const openatc_gears* openatc_model_gears(const openatc_model* model);

/* From --input_format, --singleop or AIPP. Otherwise NCHW for rank 4, and ND for other ranks. */
int openatc_model_input_format(const openatc_model* model, size_t index);
int openatc_model_output_format(const openatc_model* model, size_t index);

/* Image inputs, from input_type_rt in a config file or from dynamic AIPP. They have rank 4. */

typedef enum openatc_pixels {
  OPENATC_PIXELS_NONE = -1,     /* any other input */
  OPENATC_PIXELS_CHOSEN_BY_RUN, /* dynamic AIPP: the model takes floats, which ACL makes of images
                                 */
  OPENATC_PIXELS_GRAY,
  OPENATC_PIXELS_RGB,
  OPENATC_PIXELS_BGR,
  OPENATC_PIXELS_YUV444,
  OPENATC_PIXELS_NV12 /* the input is u8[N,H*3/2,W,1] */
} openatc_pixels;

openatc_pixels openatc_model_input_pixels(const openatc_model* model, size_t index);
/* Dynamic AIPP's max_src_image_size, or else 0. */
uint64_t openatc_model_input_max_image_bytes(const openatc_model* model, size_t index);

/* The largest size that --input_shape or --input_shape_range allows a free dim, or else -1. */
int64_t openatc_model_input_max_dim(const openatc_model* model, size_t index, size_t axis);

/* Single operators, from --singleop. The model's inputs and outputs are the operator's, in order,
 * without the optional inputs that are absent. */

typedef enum openatc_single_op_attr_kind {
  OPENATC_SINGLE_OP_INTS, /* also bools, as 0 and 1, and data types, by their ge::DataType */
  OPENATC_SINGLE_OP_FLOATS,
  OPENATC_SINGLE_OP_STRINGS
} openatc_single_op_attr_kind;

/* A single value is a list of one. A list of lists has each one's length before its items. An input
 * that was compiled as a constant is listed too: its position is the name, "constant" the type, and
 * each byte an int. */
typedef struct openatc_single_op_attr {
  const char* name;
  const char* type; /* as in the JSON file: "int", "list_float", "data_type" */
  openatc_single_op_attr_kind kind;
  size_t count;
  const int64_t* ints;
  const float* floats;
  const char* const* strings;
} openatc_single_op_attr;

typedef struct openatc_single_op {
  const char* type; /* GE's */
  size_t num_inputs;
  const int* model_inputs; /* for each input of the operator: the model's, or -1 if it is absent */
  size_t num_attrs;
  const openatc_single_op_attr* attrs; /* those of the JSON file */
} openatc_single_op;

/* NULL unless the model is a single operator. */
const openatc_single_op* openatc_model_single_op(const openatc_model* model);

#ifdef __cplusplus
}
#endif

#endif /* OPENATC_MODEL_INFO_C_H_ */
