#include "base/file.h"
#include "base/printable.h"
#include "io/formats.h"
#include "runtime/model_loader.h"
#include "tools/omtool/commands.h"
#include "tools/omtool/dump_folder.h"
#include "tools/omtool/inputs.h"

namespace openatc::omtool {
namespace {

// A sequence or a map becomes several files, whose names start with `stem`.
Status Save(const Datum& value, const std::string& stem, const std::string& name) {
  if (value.is_none()) {
    fmt::print("{}: none, so no file\n", name);
  } else if (value.is_map()) {
    RETURN_IF_ERROR(Save(value.keys(), stem + "_keys", name + " keys"));
    RETURN_IF_ERROR(Save(value.values(), stem + "_values", name + " values"));
  } else if (value.is_sequence()) {
    if (value.items().empty()) fmt::print("{}: an empty sequence, so no file\n", name);
    for (size_t i = 0; i < value.items().size(); ++i) {
      RETURN_IF_ERROR(
          Save(value.items()[i], fmt::format("{}_{}", stem, i), fmt::format("{}[{}]", name, i)));
    }
  } else {
    ASSIGN_OR_RETURN(const std::string file, FormatNpy(value.tensor()));
    RETURN_IF_ERROR(WriteFile(stem + ".npy", file));
    fmt::print("{}: {} -> {}.npy\n", name, value.TypeText(), stem);
  }
  return OkStatus();
}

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
  RETURN_IF_ERROR(MakeDirectories(request.output));
  const std::string_view separator = request.output.ends_with('/') ? "" : "/";
  for (size_t i = 0; i < outputs->size(); ++i) {
    const std::string stem = fmt::format("{}{}output_{}", request.output, separator, i);
    RETURN_IF_ERROR(Save((*outputs)[i], stem, Printable(model->graph().output_name(i))));
  }
  return OkStatus();
}

}  // namespace openatc::omtool
