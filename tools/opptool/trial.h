// An operator with its inputs, from a command line or from a node of a model.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "atc/compile.h"
#include "om/program.h"
#include "tools/opptool/command.h"

namespace openatc::opptool {

struct Trial {
  std::string name;  // for people
  // A new copy each time, of just the operator or its expansion, which no pass has seen.
  std::function<Result<Program>(const Resolver&)> make_program;
  std::vector<Tensor> inputs;  // of that program
  // As a reference gets them: constants too, and an undefined tensor for one that is left out.
  std::vector<Tensor> operands;
  Attributes attrs;
};

inline constexpr std::string_view kInputHelp =
    "An INPUT is a .npy or .pb file, a type to make up such as f32[2,3], a type with its values or "
    "raw\n"
    "file such as i64[2]=4,6, or none. Without any, each required one is a made-up [2,3,5,7].\n";

// The flags that the functions below read, with those of LoadOperators.
std::vector<Flag> TrialFlags();

// From the words "OPERATOR [INPUT]...".
Result<Trial> TrialOfCall(const Arguments& arguments, const Resolver& resolver);

// The custom nodes of the model's main graph that --node names, or else all, of which `accept`
// takes some. The words are the model's inputs, and the nodes get what the model computes from
// them.
Result<std::vector<Trial>> TrialsOfModel(const Arguments& arguments, const CompileOptions& options,
                                         const std::function<bool(const Node&)>& accept);

// Those that are the operator's own.
Attributes VisibleAttributes(const Node& node);

// Takes .npy and .pb files, and raw ones if `type` is known.
Result<Tensor> ReadTensor(const std::string& path, const Type& type = {});

// "Scale(f32[2,3]) -> f32[2,3]"
std::string Heading(const Trial& trial, const std::vector<Tensor>& outputs);

}  // namespace openatc::opptool
