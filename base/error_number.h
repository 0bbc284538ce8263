// The numbers by which scripts around CANN's atc tell errors apart, as in "E19010".
#pragma once

#include <cstdint>
#include <optional>

#include "base/status.h"

namespace openatc {

enum class ErrorNumber : uint16_t {
  kBadInput = 10001,
  kEmptyFlag = 10004,
  kTooFewGears = 10035,
  kTooManyGears = 10036,
  kNoPrototype = 10501,
  kNoOutputs = 16001,
  kNoOpset = 16005,
  kUnknownOperator = 19010,
  kInternal = 19999,
};

// The number stays with the error on its way up, and ToString shows it ahead of the cause.
Status Numbered(ErrorNumber number, Status error);

std::optional<ErrorNumber> NumberOf(const Status& status);

}  // namespace openatc
