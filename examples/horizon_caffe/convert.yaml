model_parameters:
  prototxt: network.prototxt
  caffe_model: network.caffemodel
  working_dir: model_output
  output_model_file_prefix: network

custom_op:
  custom_op_method: register
  op_register_files: shrink.py
