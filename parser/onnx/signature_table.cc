#include "parser/onnx/signature_table.h"

namespace openatc {
namespace {

constexpr OnnxSignature kStandard[] = {
    {"Attention", "Scaled dot-product attention over several heads, with masks and a cache.",
     "Q:T1 K:T1 V:T2 attn_mask:U? past_key:T1? past_value:T2? nonpad_kv_seqlen:i64?",
     "Y:T1 present_key:T1? present_value:T2? qk_matmul_output:T1?",
     "is_causal=0 kv_num_heads:Int q_num_heads:Int qk_matmul_output_mode=0 scale:Float softcap=0.0 "
     "softmax_precision:Int"},
    {"AveragePool", "", "X:T", "Y:T",
     "auto_pad='NOTSET' ceil_mode=0 count_include_pad=0 dilations:ListInt kernel_shape:ListInt! "
     "pads:ListInt strides:ListInt"},
    {"BatchNormalization", "", "X:T scale:T1 B:T1 input_mean:T2 input_var:T2",
     "Y:T running_mean:T2? running_var:T2?", "epsilon=1.0e-05 momentum=0.9 training_mode=0"},
    {"Bernoulli", "Draws 1 with each element's probability, and otherwise 0.", "input:T1",
     "output:T2", "dtype:Int seed:Float"},
    {"BlackmanWindow", "A Blackman window of the given size.", "size:T1", "output:T2",
     "output_datatype=1 periodic=1"},
    {"CastLike", "Converts the first input to the element type of the second.",
     "input:T1 target_type:T2", "output:T2", "round_mode='up' saturate=1"},
    {"Col2Im", "", "input:T image_shape:i64 block_shape:i64", "output:T",
     "dilations:ListInt pads:ListInt strides:ListInt"},
    {"Constant", "The value that its one attribute holds.", "", "output:T",
     "value:Tensor value_float:Float value_floats:ListFloat value_int:Int value_ints:ListInt "
     "value_string:String value_strings:ListString"},
    {"DeformConv", "Convolution whose sampling points are moved by offsets.",
     "X:T W:T offset:T B:T? mask:T?", "Y:T",
     "dilations:ListInt group=1 kernel_shape:ListInt offset_group=1 pads:ListInt strides:ListInt"},
    {"DynamicQuantizeLinear", "", "x:f32", "y:u8 y_scale:f32 y_zero_point:u8", ""},
    {"Einsum", "A sum of products over the axes that an equation names.", "Inputs:T*", "Output:T",
     "equation:String!"},
    {"GlobalAveragePool", "The mean of each channel.", "X:T", "Y:T", ""},
    {"GlobalLpPool", "The p-norm of each channel.", "X:T", "Y:T", "p=2"},
    {"GlobalMaxPool", "The maximum of each channel.", "X:T", "Y:T", ""},
    {"HammingWindow", "A Hamming window of the given size.", "size:T1", "output:T2",
     "output_datatype=1 periodic=1"},
    {"HannWindow", "A Hann window of the given size.", "size:T1", "output:T2",
     "output_datatype=1 periodic=1"},
    {"If", "", "cond:bool", "outputs*", ""},
    {"LayerNormalization", "", "X:T Scale:T B:T?", "Y:T Mean:U? InvStdDev:U?",
     "axis=-1 epsilon=1.0e-05 stash_type=1"},
    {"LinearAttention", "", "query:T key:T value:T past_state:S? decay:T? beta:T?",
     "output:T present_state:S",
     "chunk_size=64 kv_num_heads:Int! q_num_heads:Int! scale=0.0 update_rule='gated_delta'"},
    {"Loop", "", "M:i64? cond:bool? v_initial*", "v_final_and_scan_outputs*", ""},
    {"LpNormalization", "Divides by the 1-norm or the 2-norm along an axis.", "input:T", "output:T",
     "axis=-1 p=2"},
    {"LpPool", "", "X:T", "Y:T",
     "auto_pad='NOTSET' ceil_mode=0 dilations:ListInt kernel_shape:ListInt! p=2 pads:ListInt "
     "strides:ListInt"},
    {"Max", "", "data_0:T*", "max:T", ""},
    {"MaxPool", "", "X:T", "Y:T Indices:i64?",
     "auto_pad='NOTSET' ceil_mode=0 dilations:ListInt kernel_shape:ListInt! pads:ListInt "
     "storage_order=0 strides:ListInt"},
    {"MaxUnpool", "", "X:T1 I:i64 output_shape:i64?", "output:T1",
     "kernel_shape:ListInt! pads:ListInt strides:ListInt"},
    {"Mean", "The mean of the inputs, with broadcasting.", "data_0:T*", "mean:T", ""},
    {"MeanVarianceNormalization",
     "Subtracts the mean over some axes, and divides by the deviation.", "X:T", "Y:T",
     "axes=[0,2,3]"},
    {"Min", "", "data_0:T*", "min:T", ""},
    {"NegativeLogLikelihoodLoss", "Minus the input at each target class, weighted and reduced.",
     "input:T target:Tind weight:T?", "loss:T", "ignore_index:Int reduction='mean'"},
    {"Optional", "", "input?", "output", ""},
    {"QLinearConv", "Convolution from quantised tensors to a quantised one.",
     "x:T1 x_scale:f32 x_zero_point:T1 w:T2 w_scale:f32 w_zero_point:T2 y_scale:f32 "
     "y_zero_point:T3 B:i32?",
     "y:T3",
     "auto_pad='NOTSET' dilations:ListInt group=1 kernel_shape:ListInt pads:ListInt "
     "strides:ListInt"},
    {"QLinearMatMul", "Matrix product from quantised tensors to a quantised one.",
     "a:T1 a_scale:TS a_zero_point:T1 b:T2 b_scale:TS b_zero_point:T2 y_scale:TS y_zero_point:T3",
     "y:T3", ""},
    {"RMSNormalization", "", "X:T scale:V", "Y:V", "axis=-1 epsilon=1.0e-05 stash_type=1"},
    {"RandomNormal", "", "", "output:T", "dtype=1 mean=0.0 scale=1.0 seed:Float shape:ListInt!"},
    {"RandomUniform", "", "", "output:T", "dtype=1 high=1.0 low=0.0 seed:Float shape:ListInt!"},
    {"ReduceL1", "The sum of magnitudes over the given axes; by default, over all.",
     "data:T axes:i64?", "reduced:T", "keepdims=1 noop_with_empty_axes=0"},
    {"ReduceL2", "The Euclidean norm over the given axes; by default, over all.",
     "data:T axes:i64?", "reduced:T", "keepdims=1 noop_with_empty_axes=0"},
    {"ReduceLogSum", "The logarithm of the sum over the given axes; by default, over all.",
     "data:T axes:i64?", "reduced:T", "keepdims=1 noop_with_empty_axes=0"},
    {"ReduceLogSumExp", "log(sum(exp(x))) over the given axes; by default, over all.",
     "data:T axes:i64?", "reduced:T", "keepdims=1 noop_with_empty_axes=0"},
    {"ReduceSumSquare", "The sum of squares over the given axes; by default, over all.",
     "data:T axes:i64?", "reduced:T", "keepdims=1 noop_with_empty_axes=0"},
    {"RegexFullMatch", "", "X:string", "Y:bool", "pattern:String"},
    {"Reshape", "", "data:T shape:i64", "reshaped:T", "allowzero=0"},
    {"STFT", "The Fourier transform of each overlapping frame of a signal.",
     "signal:T1 frame_step:T2 window:T1? frame_length:T2?", "output:T1", "onesided=1"},
    {"Scan", "", "initial_state_and_scan_inputs:V*", "final_state_and_scan_outputs:V*",
     "num_scan_inputs:Int! scan_input_axes:ListInt scan_input_directions:ListInt "
     "scan_output_axes:ListInt scan_output_directions:ListInt"},
    {"Scatter", "The older name of ScatterElements.", "data:T indices:Tind updates:T", "output:T",
     "axis=0"},
    {"SequenceMap", "", "input_sequence additional_inputs*", "out_sequence*", ""},
    {"SimplifiedLayerNormalization", "ONNX Runtime's name for RMSNormalization.", "X:T scale:V",
     "Y:V inv_std_var:U?", "axis=-1 epsilon=1.0e-05 stash_type=1"},
    {"SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss of the scores' LogSoftmax.",
     "scores:T labels:Tind weights:T?", "output:T log_prob:T?",
     "ignore_index:Int reduction='mean'"},
    {"Sum", "The sum of the inputs, with broadcasting.", "data_0:T*", "sum:T", ""},
    {"TfIdfVectorizer", "Counts the listed n-grams among the tokens, and weights the counts.",
     "X:T", "Y:f32",
     "max_gram_length:Int! max_skip_count:Int! min_gram_length:Int! mode:String! "
     "ngram_counts:ListInt! ngram_indexes:ListInt! pool_int64s:ListInt pool_strings:ListString "
     "weights:ListFloat"},
    {"TopK", "", "X:T K:i64", "Values:T Indices:i64", "axis=-1 largest=1 sorted=1"},
    {"Upsample", "The older form of Resize.", "X:T scales:f32", "Y:T", "mode='nearest'"},
};

constexpr OnnxSignature kMachineLearning[] = {
    {"ArrayFeatureExtractor", "Takes elements of the last axis, by index.", "X:T Y:i64", "Z:T", ""},
    {"Binarizer", "1 above the threshold, and 0 elsewhere.", "X:T", "Y:T", "threshold=0.0"},
    {"CastMap", "A map's values as a row, in the order of their keys.", "X", "Y:T2",
     "cast_to='TO_FLOAT' map_form='DENSE' max_map=1"},
    {"CategoryMapper", "Turns strings into numbers, or numbers into strings, by two lists.", "X:T1",
     "Y:T2",
     "cats_int64s:ListInt cats_strings:ListString default_int64=-1 default_string='_Unused'"},
    {"DictVectorizer", "A map as a row, with a column for each word of a vocabulary.", "X", "Y:T2",
     "int64_vocabulary:ListInt string_vocabulary:ListString"},
    {"FeatureVectorizer", "Joins the inputs' features side by side.", "X:T1*", "Y:f32",
     "inputdimensions:ListInt"},
    {"Imputer", "Replaces a marker of missing values.", "X:T", "Y:T",
     "imputed_value_floats:ListFloat imputed_value_int64s:ListInt replaced_value_float=0.0 "
     "replaced_value_int64=0"},
    {"LabelEncoder", "Looks each element up among keys, and gives the value there or a default.",
     "X:T1", "Y:T2",
     "default_float=-0.0 default_int64=-1 default_string='_Unused' default_tensor:Tensor "
     "keys_floats:ListFloat keys_int64s:ListInt keys_strings:ListString keys_tensor:Tensor "
     "values_floats:ListFloat values_int64s:ListInt values_strings:ListString "
     "values_tensor:Tensor"},
    {"LinearClassifier", "The best class, and all scores, of a linear model.", "X:T1", "Y:T2 Z:f32",
     "classlabels_ints:ListInt classlabels_strings:ListString coefficients:ListFloat! "
     "intercepts:ListFloat multi_class=0 post_transform='NONE'"},
    {"LinearRegressor", "The predictions of a linear model.", "X:T", "Y:f32",
     "coefficients:ListFloat intercepts:ListFloat post_transform='NONE' targets=1"},
    {"Normalizer", "Divides each row by its maximum, its 1-norm or its 2-norm.", "X:T", "Y:f32",
     "norm='MAX'"},
    {"OneHotEncoder", "Adds an axis with a 1 at each element's category.", "X:T", "Y:f32",
     "cats_int64s:ListInt cats_strings:ListString zeros=1"},
    {"SVMClassifier", "The best class, and all scores, of a support vector machine.", "X:T1",
     "Y:T2 Z:f32",
     "classlabels_ints:ListInt classlabels_strings:ListString coefficients:ListFloat "
     "kernel_params:ListFloat kernel_type='LINEAR' post_transform='NONE' prob_a:ListFloat "
     "prob_b:ListFloat rho:ListFloat support_vectors:ListFloat vectors_per_class:ListInt"},
    {"SVMRegressor", "The predictions of a support vector machine.", "X:T", "Y:f32",
     "coefficients:ListFloat kernel_params:ListFloat kernel_type='LINEAR' n_supports=0 one_class=0 "
     "post_transform='NONE' rho:ListFloat support_vectors:ListFloat"},
    {"Scaler", "(x - offset) * scale.", "X:T", "Y:f32", "offset:ListFloat scale:ListFloat"},
    {"TreeEnsemble", "The combined leaf values of decision trees.", "X:T", "Y:T",
     "aggregate_function=1 leaf_targetids:ListInt! leaf_weights:Tensor! membership_values:Tensor "
     "n_targets:Int nodes_falseleafs:ListInt! nodes_falsenodeids:ListInt! "
     "nodes_featureids:ListInt! nodes_hitrates:Tensor nodes_missing_value_tracks_true:ListInt "
     "nodes_modes:Tensor! nodes_splits:Tensor! nodes_trueleafs:ListInt! nodes_truenodeids:ListInt! "
     "post_transform=0 tree_roots:ListInt!"},
    {"TreeEnsembleClassifier", "The best class, and all scores, of decision trees.", "X:T1",
     "Y:T2 Z:f32",
     "base_values:ListFloat base_values_as_tensor:Tensor class_ids:ListInt class_nodeids:ListInt "
     "class_treeids:ListInt class_weights:ListFloat class_weights_as_tensor:Tensor "
     "classlabels_int64s:ListInt classlabels_strings:ListString nodes_falsenodeids:ListInt "
     "nodes_featureids:ListInt nodes_hitrates:ListFloat nodes_hitrates_as_tensor:Tensor "
     "nodes_missing_value_tracks_true:ListInt nodes_modes:ListString nodes_nodeids:ListInt "
     "nodes_treeids:ListInt nodes_truenodeids:ListInt nodes_values:ListFloat "
     "nodes_values_as_tensor:Tensor post_transform='NONE'"},
    {"TreeEnsembleRegressor", "The predictions of decision trees.", "X:T", "Y:f32",
     "aggregate_function='SUM' base_values:ListFloat base_values_as_tensor:Tensor n_targets:Int "
     "nodes_falsenodeids:ListInt nodes_featureids:ListInt nodes_hitrates:ListFloat "
     "nodes_hitrates_as_tensor:Tensor nodes_missing_value_tracks_true:ListInt "
     "nodes_modes:ListString nodes_nodeids:ListInt nodes_treeids:ListInt nodes_truenodeids:ListInt "
     "nodes_values:ListFloat nodes_values_as_tensor:Tensor post_transform='NONE' "
     "target_ids:ListInt target_nodeids:ListInt target_treeids:ListInt target_weights:ListFloat "
     "target_weights_as_tensor:Tensor"},
    {"ZipMap", "", "X:f32", "Z", "classlabels_int64s:ListInt classlabels_strings:ListString"},
};

constexpr OnnxSignature kPreview[] = {
    {"FlexAttention", "Attention whose scores and probabilities subgraphs may change.",
     "Q:T1 K:T1 V:T1", "Y:T1", "scale:Float softmax_precision:Int"},
};

constexpr OnnxSignature kMicrosoft[] = {
    {"Attention", "Self-attention over several heads, with the projection of its input.",
     "input:T weights:T bias:T? mask_index:i32? past:T? attention_bias:T? "
     "past_sequence_length:i32?",
     "output:T present:T?",
     "do_rotary:Int mask_filter_value:Float num_heads:Int! past_present_share_buffer:Int "
     "qkv_hidden_sizes:ListInt rotary_embedding_dim:Int scale:Float unidirectional=0"},
    {"BiasGelu", "The exact Gelu of the input plus a bias.", "A:T B:T", "C:T", ""},
    {"DequantizeLinear", "(x - zero_point) * scale.", "x:T1 x_scale:T2 x_zero_point:T1?", "y:T2",
     "axis:Int"},
    {"DynamicQuantizeMatMul",
     "A product with quantised weights, whose input is quantised by its own range.",
     "A:T1 B:T2 b_scale:T1 b_zero_point:T2? bias:T1?", "Y:T1", ""},
    {"EmbedLayerNormalization",
     "LayerNormalization of summed word, position and segment embeddings.",
     "input_ids:i32 segment_ids:i32? word_embedding:T position_embedding:T segment_embedding:T? "
     "gamma:T beta:T mask:i32? position_ids:i32?",
     "output:T mask_index:i32? embedding_sum:T?", "epsilon=1.0e-12 mask_index_type:Int"},
    {"FastGelu", "Gelu by tanh, of the input plus an optional bias.", "X:T bias:T?", "Y:T", ""},
    {"FusedConv", "Conv, an optional sum, and an activation.", "X:T W:T B:T? Z:T?", "Y:T",
     "activation:String activation_params:ListFloat auto_pad='NOTSET' dilations:ListInt group=1 "
     "kernel_shape:ListInt pads:ListInt strides:ListInt"},
    {"FusedGemm", "Gemm and an activation.", "A:T B:T C:T?", "Y:T",
     "activation:String activation_alpha:Float activation_beta:Float activation_gamma:Float "
     "alpha=1.0 beta=1.0 transA=0 transB=0"},
    {"FusedMatMul", "A scaled MatMul whose operands may be transposed first.", "A:T B:T", "Y:T",
     "alpha=1.0 transA=0 transB=0 transBatchA=0 transBatchB=0"},
    {"GatherBlockQuantized", "Gather from a table that has a scale for each block.",
     "data:T1 indices:Tind scales:T2 zero_points:T1?", "output:T2",
     "bits=4 block_size=128 gather_axis=0 quantize_axis=1"},
    {"Gelu", "The exact Gelu.", "X:T", "Y:T", ""},
    {"GroupQueryAttention", "Causal attention in which heads share keys and values, with a cache.",
     "query:T key:T? value:T? past_key:T_CACHE? past_value:T_CACHE? seqlens_k:i32 "
     "total_sequence_length:i32 cos_cache:T? sin_cache:T? position_ids:i64? attention_bias:T? "
     "head_sink:T? k_scale:f32? v_scale:f32? q_norm_weight:T? k_norm_weight:T? query_seqlens:i32?",
     "output:T present_key:T_CACHE? present_value:T_CACHE? output_qk:T?",
     "causal=1 do_rotary:Int k_norm_epsilon:Float k_quant_type='NONE' kv_cache_bit_width:Int "
     "kv_num_heads:Int! local_window_size=-1 num_heads:Int! q_norm_epsilon:Float "
     "qk_norm_epsilon=1.0e-06 qk_output=0 rotary_interleaved:Int scale:Float "
     "sliding_window_cache=0 smooth_softmax=-1 softcap:Float v_quant_type='NONE'"},
    {"MatMulIntegerToFloat", "Matrix product from quantised tensors to floats.",
     "A:T1 B:T2 a_scale:T3 b_scale:T3 a_zero_point:T1? b_zero_point:T2? bias:T3?", "Y:T3", ""},
    {"MatMulNBits", "A product with weights of 2, 4 or 8 bits, which have a scale for each block.",
     "A:T1 B:u8 scales:T1 zero_points:T3? g_idx:i32? bias:T1?", "Y:T1",
     "K:Int! N:Int! accuracy_level=0 bits=4 block_size:Int! weight_prepacked=0"},
    {"MultiHeadAttention", "Attention over several heads of projected queries, keys and values.",
     "query:T key:T? value:T? bias:T? key_padding_mask:i32? attention_bias:T? past_key:T? "
     "past_value:T? past_sequence_length:i32? cache_indirection:i32?",
     "output:T present_key:T? present_value:T? qk:QK?",
     "mask_filter_value:Float num_heads:Int! scale:Float unidirectional=0"},
    {"QGemm", "Gemm of quantised tensors, to floats or, given y_scale, to a quantised one.",
     "A:TA a_scale:f32 a_zero_point:TA B:TB b_scale:f32 b_zero_point:TB C:i32? y_scale:f32? "
     "y_zero_point:TYZ?",
     "Y:TY", "alpha=1.0 transA=0 transB=0"},
    {"QLinearAdd", "Add, from quantised tensors to a quantised one.",
     "A:T A_scale:f32 A_zero_point:T? B:T B_scale:f32 B_zero_point:T? C_scale:f32 C_zero_point:T?",
     "C:T", ""},
    {"QLinearAveragePool", "AveragePool, from a quantised tensor to a quantised one.",
     "X:T x_scale:f32 x_zero_point:T? y_scale:f32 y_zero_point:T?", "Y:T",
     "auto_pad='NOTSET' ceil_mode=0 channels_last=0 count_include_pad=0 kernel_shape:ListInt! "
     "pads:ListInt strides:ListInt"},
    {"QLinearConcat", "Concat of quantised tensors, each followed by its scale and zero point.",
     "Y_scale:f32 Y_zero_point:T8 inputs:TV*", "Y:T8", "axis:Int!"},
    {"QLinearGlobalAveragePool", "GlobalAveragePool, from a quantised tensor to a quantised one.",
     "X:T x_scale:f32 x_zero_point:T y_scale:f32 y_zero_point:T", "Y:T", "channels_last=0"},
    {"QLinearLeakyRelu", "LeakyRelu, from a quantised tensor to a quantised one.",
     "X:T X_scale:f32 X_zero_point:T? Y_scale:f32 Y_zero_point:T?", "Y:T", "alpha=0.01"},
    {"QLinearMul", "Mul, from quantised tensors to a quantised one.",
     "A:T A_scale:f32 A_zero_point:T? B:T B_scale:f32 B_zero_point:T? C_scale:f32 C_zero_point:T?",
     "C:T", ""},
    {"QLinearSigmoid", "Sigmoid, from a quantised tensor to a quantised one.",
     "X:T X_scale:f32 X_zero_point:T? Y_scale:f32 Y_zero_point:T?", "Y:T", ""},
    {"QLinearSoftmax", "Softmax, from a quantised tensor to a quantised one.",
     "X:T X_scale:f32 x_zero_point:T? y_scale:f32 y_zero_point:T", "Y:T", "axis=-1 opset:Int!"},
    {"QLinearWhere", "Where, from quantised tensors to a quantised one.",
     "condition:bool X:T x_scale:f32 x_zero_point:T Y:T y_scale:f32 y_zero_point:T z_scale:f32 "
     "z_zero_point:T",
     "Z:T", ""},
    {"QuantizeLinear", "round(x / scale) + zero_point, saturated to a narrow type.",
     "x:T1 y_scale:T1 y_zero_point:T2?", "y:T2", "axis:Int"},
    {"QuickGelu", "x * sigmoid(alpha * x).", "X:T", "Y:T", "alpha=1.702"},
    {"RotaryEmbedding", "Rotates pairs of features by angles that depend on the position.",
     "input:T position_ids:i64 cos_cache:T sin_cache:T", "output:T",
     "interleaved:Int is_packed_batching:Int num_heads:Int rotary_embedding_dim:Int scale:Float"},
    {"SimplifiedLayerNormalization", "ONNX Runtime's name for RMSNormalization.", "X:T scale:V",
     "Y:V inv_std_var:U?", "axis=-1 epsilon=1.0e-05 stash_type=1"},
    {"SkipLayerNormalization", "LayerNormalization of the input plus a skip and a bias.",
     "input:T skip:T gamma:T beta:T? bias:T?",
     "output:T mean:f32? inv_std_var:f32? input_skip_bias_sum:T?", "epsilon=1.0e-12"},
    {"SkipSimplifiedLayerNormalization", "RMSNormalization of the input plus a skip and a bias.",
     "input:T skip:T gamma:T bias:T?", "output:T mean:f32? inv_std_var:f32? input_skip_bias_sum:T?",
     "epsilon=1.0e-12"},
};

}  // namespace

ArrayRef<OnnxSignature> OnnxSignatures(std::string_view domain) {
  if (domain == "ai.onnx") return kStandard;
  if (domain == "ai.onnx.ml") return kMachineLearning;
  if (domain == "ai.onnx.preview") return kPreview;
  if (domain == "com.microsoft") return kMicrosoft;
  return {};
}

}  // namespace openatc
