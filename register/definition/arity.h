// How many values a port of an operator stands for.
#pragma once

#include <cstdint>

namespace openatc {

// A dynamic port stands for any number of values, none included.
enum class Arity : uint8_t { kRequired, kOptional, kDynamic };

}  // namespace openatc
