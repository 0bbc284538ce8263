// Ready-made shape functions.
#pragma once

#include "tensorflow/c/ops.h"

// These are in the library, so a package may also hold ITEX's own file that defines them.
// clang-format off
// NOLINTBEGIN(readability-identifier-naming)
// Output 0 has the shape of input 0.
OPENATC_TF_API(void, unchanged_shape_fn, (TF_ShapeInferenceContext* context, TF_Status* status));
OPENATC_TF_API(void, unknown_shape_fn, (TF_ShapeInferenceContext* context, TF_Status* status));
OPENATC_TF_API(void, scalar_output_shape_fn,
               (TF_ShapeInferenceContext* context, TF_Status* status));
// NOLINTEND(readability-identifier-naming)
// clang-format on

// These belong to ITEX's own operators. Its shape_inference_fns.cc defines them.
using ItexShapeFunction = void(TF_ShapeInferenceContext*, TF_Status*);
ItexShapeFunction apply_adam_with_weight_decay_shape_fn, empty_shape_fn, group_norm_shape_fn,
    itex_group_norm_grad_shape_fn, itex_layer_norm_grad_shape_fn, layer_norm_grad_shape_fn,
    layer_norm_shape_fn, rnn_forward_shape_fn, rotary_embedding_shape_fn,
    scaled_dot_product_attention_inf_shape_fn;
