// The bytes of an offline model, from the text form.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace openatc {

Result<std::string> CompiledModel(std::string_view text);

}  // namespace openatc
