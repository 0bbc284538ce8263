// The right values of a model's outputs, and of any other tensors, from the user's own files.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tools/omtool/tracer.h"

namespace openatc::omtool {

// Whether this word of the command line names such values, as opposed to a model or a dump.
bool NamesExpectedValues(const std::string& word);

// By the names that the tracer gives them. Each word is one of these:
// - NAME=FILE, for an output or another tensor of the source model
// - an archive of arrays
// - a folder of output_0.npy or output_0.pb and so on
// - a FILE for the next output that has none
// An archive or a folder also sets those of `inputs` that are empty, as far as it has them.
Result<std::map<std::string, Tensor>> ReadExpected(const Program& program,
                                                   ArrayRef<std::string> words,
                                                   std::vector<Datum>& inputs);

}  // namespace openatc::omtool
