// Where Horizon's samples look for hbDNNRegisterLayerCreator.
#pragma once

#include "dnn/plugin/hb_dnn_layer.h"
