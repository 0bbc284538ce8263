// A protobuf message in the two forms that parser plugins read.
#pragma once

#include <memory>
#include <string>

#include "plugin/ge/parser_plugin.h"

namespace google::protobuf {
class Message;
}

namespace openatc {

// For ParseParamsFn.
std::shared_ptr<const domi::FieldSource> ViewFields(
    std::shared_ptr<const google::protobuf::Message> message);

// For ParseParamsByOperatorFn. Each field that is not empty is an attribute: text or a list of
// texts, or for a list of messages the JSON of an object with that one field.
ge::Operator SourceOperator(const std::string& name, const std::string& type,
                            const google::protobuf::Message& message);

}  // namespace openatc
