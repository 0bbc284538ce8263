// Imports an ONNX node through the callbacks of a parser plugin.
#pragma once

#include "base/status.h"
#include "parser/onnx/importer.h"

namespace openatc {

// Does an importer's job: it adds the nodes and sets the outputs of `c`.
Status RunParserPlugin(const ParserPlugin& plugin, ImportContext& c);

// Whether an importer of ours would serve this operator if no plugin did.
bool HasBuiltInImporter(const OriginKey& key);

}  // namespace openatc
