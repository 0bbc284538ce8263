// The flags --dynamic_batch_size, --dynamic_image_size and --dynamic_dims.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "atc/ports/input_shape.h"
#include "base/status.h"
#include "om/program.h"

namespace openatc {

std::string_view FlagOf(Gears::Kind kind);

using GearColumns = std::map<std::string, size_t, std::less<>>;  // by the name of a dim

// Gives each free dim a column of the choices. `freed` are the dims written as -1. Dims then share
// a name exactly if they are equal in every choice.
Result<GearColumns> AssignGearColumns(const Gears& gears, std::vector<InputAxis> freed,
                                      std::vector<ModelInput>& inputs);

GearColumns GearColumnsOf(const Program& program);

// Where those dims are in the finished graph, since AIPP moves them.
std::vector<Gears::Place> FindGearDims(const Graph& graph, const GearColumns& columns);

}  // namespace openatc
