// The C++ forms of the operators in custom_op/signal_ops.py.
#pragma once

#include "dnn/plugin/hb_dnn_layer.h"

hobot::dnn::Layer* CreateBlend();
hobot::dnn::Layer* CreateSplitSign();
