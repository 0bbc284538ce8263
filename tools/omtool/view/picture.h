// Turns the boxes that view.cc describes into pictures.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/status.h"

namespace openatc::omtool {

// Gives each graph its size, edges and folded blocks, and each of its boxes a frame and stubs.
Status AddPictures(nlohmann::json& graphs);

}  // namespace openatc::omtool
