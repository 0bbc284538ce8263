// Imports an ONNX node through the callbacks of a parser plugin.
#pragma once

#include <set>
#include <string>

#include "base/status.h"
#include "parser/onnx/importer.h"

namespace ge {
class Operator;
}

namespace openatc {

// Does an importer's job: it adds the nodes and sets the outputs of `c`. With `warned`, which lasts
// for a model, it warns once of each attribute that the plugin does not read. A `plain_source` has
// the node's attributes by name, and goes to ParseParamsByOperatorFn in place of their JSON.
Status RunParserPlugin(const ParserPlugin& plugin, ImportContext& c,
                       std::set<std::string>* warned = nullptr,
                       const ge::Operator* plain_source = nullptr);

// Whether an importer of ours would serve this operator if no plugin did.
bool HasBuiltInImporter(const OriginKey& key);

}  // namespace openatc
