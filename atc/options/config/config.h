// atc --config: flags, and the keys of Horizon's toolchain, from a YAML file.
#pragma once

#include <set>
#include <string>

#include "atc/options/options.h"
#include "base/status.h"

namespace openatc {

// Reads options.config. It leaves alone the flags in `given`, which are set already.
Status ApplyConfigFile(const std::set<std::string>& given, CompileOptions& options);

// Adds the key's file and line to a failure that is about a flag from the config file.
Status WithConfigPlace(const Status& status, const CompileOptions& options);

}  // namespace openatc
