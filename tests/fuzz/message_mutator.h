// Changes to a protobuf message, field by field.
#pragma once

#include <google/protobuf/message.h>

#include <string>
#include <string_view>

#include "tests/fuzz/mutators.h"

namespace openatc::fuzz {

// A message of the project's own .proto files, whose generated classes have no reflection.
const google::protobuf::Message& Prototype(const std::string& name);

// Both `bytes` and `donor` are serialized messages of the prototype's type.
void MutateMessage(const google::protobuf::Message& prototype, std::string& bytes,
                   std::string_view donor, Chance& chance);

// Changes one number in an array of unknown type. The length stays.
void MutateElements(std::string& bytes, Chance& chance);

}  // namespace openatc::fuzz
