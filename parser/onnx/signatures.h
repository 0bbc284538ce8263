// The ports and attributes that an importer's row states, as an OpDef.
#pragma once

#include <string_view>

namespace openatc {

struct OnnxImporter;
struct OpDef;

void RegisterOnnxSignature(std::string_view domain, const OnnxImporter& row);

// Gives `def` the text and the signature of the row of its name. Returns false if there are none.
bool ApplyOnnxSignature(std::string_view domain, OpDef& def);

}  // namespace openatc
