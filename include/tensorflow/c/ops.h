/* Declares operators, and writes their shape functions, as TensorFlow's C API does. */
#ifndef OPENATC_TENSORFLOW_OPS_H_
#define OPENATC_TENSORFLOW_OPS_H_

#include <stdbool.h>

#include "openatc/kernel_c.h"
#include "tensorflow/c/tf_datatype.h"
#include "tensorflow/c/tf_status.h"

typedef struct TF_OpDefinitionBuilder TF_OpDefinitionBuilder;
typedef struct TF_ShapeInferenceContext TF_ShapeInferenceContext;
typedef struct TF_ShapeHandle TF_ShapeHandle;
typedef struct TF_DimensionHandle TF_DimensionHandle;

/* clang-format off */
/* NOLINTBEGIN(readability-identifier-naming) */

/* Definitions. Texts are copied, and spec strings are read by TF_RegisterOpDefinition. */

OPENATC_TF_API(TF_OpDefinitionBuilder*, TF_NewOpDefinitionBuilder, (const char* op_name));
OPENATC_TF_API(void, TF_DeleteOpDefinitionBuilder, (TF_OpDefinitionBuilder* builder));
/* Deletes the builder. A definition that is refused also gets a warning. */
OPENATC_TF_API(void, TF_RegisterOpDefinition, (TF_OpDefinitionBuilder* builder, TF_Status* status));

OPENATC_TF_API(void, TF_OpDefinitionBuilderAddInput,
               (TF_OpDefinitionBuilder* builder, const char* spec));
OPENATC_TF_API(void, TF_OpDefinitionBuilderAddOutput,
               (TF_OpDefinitionBuilder* builder, const char* spec));
OPENATC_TF_API(void, TF_OpDefinitionBuilderAddAttr,
               (TF_OpDefinitionBuilder* builder, const char* spec));
OPENATC_TF_API(void, TF_OpDefinitionBuilderSetShapeInferenceFunction,
               (TF_OpDefinitionBuilder* builder,
                void (*function)(TF_ShapeInferenceContext* context, TF_Status* status)));
/* In place of a shape function, a rule of openatc/kernel_c.h. TensorFlow has no such call. */
OPENATC_TF_API(void, TF_OpDefinitionBuilderSetRule,
               (TF_OpDefinitionBuilder* builder, int (*rule)(openatc_context* context, void* user),
                void* user));
/* The text for help() and opptool. TensorFlow has no such call. */
OPENATC_TF_API(void, TF_OpDefinitionBuilderSetDoc,
               (TF_OpDefinitionBuilder* builder, const char* doc));

/* These change nothing, since a plugin's nodes are never folded, merged or reordered. */
OPENATC_TF_API(void, TF_OpDefinitionBuilderSetIsCommutative,
               (TF_OpDefinitionBuilder* builder, bool value));
OPENATC_TF_API(void, TF_OpDefinitionBuilderSetIsAggregate,
               (TF_OpDefinitionBuilder* builder, bool value));
OPENATC_TF_API(void, TF_OpDefinitionBuilderSetIsStateful,
               (TF_OpDefinitionBuilder* builder, bool value));

/* Shape functions. The caller deletes every handle. A new handle is unknown, and so is the result
 * of a call that fails. A call that takes a status always sets it. */

OPENATC_TF_API(TF_ShapeHandle*, TF_NewShapeHandle, (void));
OPENATC_TF_API(void, TF_DeleteShapeHandle, (TF_ShapeHandle* shape));
OPENATC_TF_API(TF_DimensionHandle*, TF_NewDimensionHandle, (void));
OPENATC_TF_API(void, TF_DeleteDimensionHandle, (TF_DimensionHandle* dim));
OPENATC_TF_API(int, TF_DimensionHandleValueKnown, (TF_DimensionHandle* dim));
/* -1 if it is not known. */
OPENATC_TF_API(int64_t, TF_DimensionHandleValue, (TF_DimensionHandle* dim));

OPENATC_TF_API(int64_t, TF_ShapeInferenceContextNumInputs, (TF_ShapeInferenceContext* context));
OPENATC_TF_API(void, TF_ShapeInferenceContextGetInput,
               (TF_ShapeInferenceContext* context, int index, TF_ShapeHandle* result,
                TF_Status* status));
OPENATC_TF_API(void, TF_ShapeInferenceContextSetOutput,
               (TF_ShapeInferenceContext* context, int index, TF_ShapeHandle* shape,
                TF_Status* status));
/* Of every output. The kernel then sizes them. */
OPENATC_TF_API(void, TF_ShapeInferenceContextSetUnknownShape,
               (TF_ShapeInferenceContext* context, TF_Status* status));
OPENATC_TF_API(void, TF_ShapeInferenceContext_GetAttrType,
               (TF_ShapeInferenceContext* context, const char* name, TF_DataType* result,
                TF_Status* status));

OPENATC_TF_API(TF_ShapeHandle*, TF_ShapeInferenceContextScalar,
               (TF_ShapeInferenceContext* context));
/* A size of -1 is not known. */
OPENATC_TF_API(TF_ShapeHandle*, TF_ShapeInferenceContextVectorFromSize,
               (TF_ShapeInferenceContext* context, size_t size));
/* -1 if it is not known. */
OPENATC_TF_API(int64_t, TF_ShapeInferenceContextRank,
               (TF_ShapeInferenceContext* context, TF_ShapeHandle* shape));
OPENATC_TF_API(int, TF_ShapeInferenceContextRankKnown,
               (TF_ShapeInferenceContext* context, TF_ShapeHandle* shape));
OPENATC_TF_API(void, TF_ShapeInferenceContextWithRank,
               (TF_ShapeInferenceContext* context, TF_ShapeHandle* shape, int64_t rank,
                TF_ShapeHandle* result, TF_Status* status));
OPENATC_TF_API(void, TF_ShapeInferenceContextWithRankAtLeast,
               (TF_ShapeInferenceContext* context, TF_ShapeHandle* shape, int64_t rank,
                TF_ShapeHandle* result, TF_Status* status));
OPENATC_TF_API(void, TF_ShapeInferenceContextWithRankAtMost,
               (TF_ShapeInferenceContext* context, TF_ShapeHandle* shape, int64_t rank,
                TF_ShapeHandle* result, TF_Status* status));
/* Here and below, a negative axis counts from the end. One that is out of range is unknown. */
OPENATC_TF_API(void, TF_ShapeInferenceContextDim,
               (TF_ShapeInferenceContext* context, TF_ShapeHandle* shape, int64_t axis,
                TF_DimensionHandle* result));
/* Bounds past the last axis stand for the end. */
OPENATC_TF_API(void, TF_ShapeInferenceContextSubshape,
               (TF_ShapeInferenceContext* context, TF_ShapeHandle* shape, int64_t start,
                int64_t end, TF_ShapeHandle* result, TF_Status* status));
OPENATC_TF_API(void, TF_ShapeInferenceContextConcatenateShapes,
               (TF_ShapeInferenceContext* context, TF_ShapeHandle* first, TF_ShapeHandle* second,
                TF_ShapeHandle* result, TF_Status* status));

/* NOLINTEND(readability-identifier-naming) */
/* clang-format on */

#endif /* OPENATC_TENSORFLOW_OPS_H_ */
