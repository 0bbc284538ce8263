// What REGISTER_CUSTOM_PASS has registered. Safe to use from any thread.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "register/register_pass.h"

namespace openatc {

struct CustomPass {
  std::string name;
  std::string library;
  int32_t priority = 0;
  ge::CustomPassFunc run;
};

// Those on the search path, by priority and then by name. Of one name, the best library's.
std::vector<CustomPass> ListCustomPasses();

}  // namespace openatc
