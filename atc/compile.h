// From a source model to an offline model.
#pragma once

#include <string>

#include "atc/options/options.h"
#include "base/status.h"
#include "om/program.h"

namespace openatc {

// Parses, optimises and writes, or does what the mode says. On failure an earlier output stays as
// it was. `summary` gets a few lines about the result.
Status Compile(const CompileOptions& options, std::string* summary = nullptr);

std::string OfflineModelPath(const std::string& output, const std::string& suffix = ".om");

// Parses the model, and applies the flags for its inputs and outputs.
Result<Program> ImportProgram(const CompileOptions& options);

// All of Compile but the writing.
Result<Program> BuildProgram(const CompileOptions& options, size_t* num_imported_nodes = nullptr);

// The steps between parsing and writing: the passes, then each custom operator's Compile and
// Serialize, then the embedding of their libraries.
Status RunPipeline(Program& program, const CompileOptions& options);

}  // namespace openatc
