#include "base/printable.h"
#include "io/output_files.h"
#include "runtime/model_loader.h"
#include "tools/omtool/commands.h"
#include "tools/omtool/dump_folder.h"
#include "tools/omtool/inputs.h"

namespace openatc::omtool {
namespace {

struct OutputListing {
  // A sequence or a map becomes several files.
  void Add(const Datum& value, const std::string& id, const std::string& name) {
    if (value.is_none()) {
      text += fmt::format("{}: none, so no file\n", name);
    } else if (value.is_map()) {
      Add(value.keys(), id + "_keys", name + " keys");
      Add(value.values(), id + "_values", name + " values");
    } else if (value.is_sequence()) {
      if (value.items().empty()) text += fmt::format("{}: an empty sequence, so no file\n", name);
      for (size_t i = 0; i < value.items().size(); ++i) {
        Add(value.items()[i], fmt::format("{}_{}", id, i), fmt::format("{}[{}]", name, i));
      }
    } else {
      files.push_back({id, value.tensor()});
      text += fmt::format("{}: {} -> {}\n", name, value.TypeText(), OutputPath(folder, id));
    }
  }

  std::string folder;
  std::vector<OutputFile> files;
  std::string text;
};

Result<std::vector<Datum>> RunAsAsked(const Request& request, const LoadedModel& model,
                                      ArrayRef<Datum> inputs) {
  if (request.dump.empty()) {
    return request.stop_at_nan ? RunTraced(model, inputs, {.stop_at_nan = true})
                               : model.Run(inputs);
  }
  ASSIGN_OR_RETURN(DumpFolder folder, DumpFolder::Create(request.dump));
  RETURN_IF_ERROR(folder.AddInputs(model.graph(), inputs));
  const auto save = [&](const TracedTensor& traced) { return folder.Add(traced); };
  Result<std::vector<Datum>> outputs = RunTraced(model, inputs, {save, request.stop_at_nan});
  // What led up to a failure is worth the most.
  RETURN_IF_ERROR(folder.WriteIndex());
  fmt::print("{} tensors -> {}\n", folder.size(), request.dump);
  return outputs;
}

}  // namespace

Status Run(const Request& request) {
  if (request.output.empty() && request.dump.empty() && !request.stop_at_nan) {
    return Invalid("there is no folder for the outputs").At("omtool run").Fix("add --output=DIR");
  }
  ASSIGN_OR_RETURN(const auto model, LoadModel(request.model, request.read));
  ASSIGN_OR_RETURN(const std::vector<Datum> inputs, ReadInputs(*model, request.inputs));
  const Result<std::vector<Datum>> outputs = RunAsAsked(request, *model, inputs);
  RETURN_IF_ERROR(outputs.status().At(request.model));
  if (request.output.empty()) return OkStatus();
  OutputListing listing{request.output};
  for (size_t i = 0; i < outputs->size(); ++i) {
    listing.Add((*outputs)[i], std::to_string(i), Printable(model->graph().output_name(i)));
  }
  RETURN_IF_ERROR(SaveOutputs(request.output, listing.files));
  fmt::print("{}", listing.text);
  return OkStatus();
}

}  // namespace openatc::omtool
