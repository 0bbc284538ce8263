model_parameters:
  onnx_model: network.onnx
  working_dir: model_output
  output_model_file_prefix: network

custom_op:
  custom_op_method: register
  op_register_files: custom_op/signal_ops.py
