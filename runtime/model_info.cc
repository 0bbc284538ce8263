#include "runtime/model_info.h"

#include <llvm/ADT/STLExtras.h>

namespace openatc {
namespace {

// As openatc/model_info_c.h numbers them.
constexpr int kFormatNchw = 0;
constexpr int kFormatAny = 2;

int FormatOf(ArrayRef<Value*> ports, const std::vector<int>& recorded, size_t index) {
  if (index < recorded.size()) return recorded[index];
  return index < ports.size() && ports[index]->shape().rank() == 4 ? kFormatNchw : kFormatAny;
}

const ImageInput* FindImageInput(const openatc_model* model, size_t index) {
  if (model == nullptr) return nullptr;
  for (const ImageInput& image : InfoOf(*model).program().image_inputs) {
    if (image.input == index) return &image;
  }
  return nullptr;
}

openatc_single_op_attr_kind KindOf(const SingleOp::Attr& attr) {
  if (attr.type.ends_with("string")) return OPENATC_SINGLE_OP_STRINGS;
  return attr.type.ends_with("float") ? OPENATC_SINGLE_OP_FLOATS : OPENATC_SINGLE_OP_INTS;
}

openatc_string ViewOf(const std::string& text) { return {text.c_str(), text.size()}; }

}  // namespace

ModelInfo::ModelInfo(const Program& program) : program_(program) {
  ShowDescription(program.description);
  ShowGears(program.gears);
  if (program.single_op) ShowSingleOp(*program.single_op);
}

void ModelInfo::ShowDescription(const ModelDescription& description) {
  for (const auto& [key, value] : description.metadata) {
    metadata_.push_back({ViewOf(key), ViewOf(value)});
  }
  description_ = {.producer_name = ViewOf(description.producer_name),
                  .producer_version = ViewOf(description.producer_version),
                  .model_version = description.model_version,
                  .domain = ViewOf(description.domain),
                  .doc_string = ViewOf(description.doc_string),
                  .graph_name = ViewOf(program_.graph->name),
                  .graph_doc_string = ViewOf(description.graph_doc_string),
                  .num_metadata = metadata_.size(),
                  .metadata = metadata_.data()};
}

void ModelInfo::ShowGears(const Gears& gears) {
  for (const std::vector<int64_t>& choice : gears.choices) llvm::append_range(sizes_, choice);
  for (const Gears::Place& dim : gears.dims) dims_.push_back({dim.input, dim.axis, dim.column});
  gears_ = {.kind = static_cast<openatc_gear_kind>(gears.kind),
            .num_choices = gears.choices.size(),
            .num_columns = gears.choices.empty() ? 0 : gears.choices[0].size(),
            .sizes = sizes_.data(),
            .num_dims = dims_.size(),
            .dims = dims_.data()};
}

void ModelInfo::ShowSingleOp(const SingleOp& op) {
  for (const SingleOp::Attr& attr : op.attrs) {
    std::vector<const char*>& strings = strings_.emplace_back();
    for (const std::string& text : attr.strings) strings.push_back(text.c_str());
    const openatc_single_op_attr_kind kind = KindOf(attr);
    const size_t counts[] = {attr.ints.size(), attr.floats.size(), strings.size()};
    attrs_.push_back({attr.name.c_str(), attr.type.c_str(), kind, counts[kind], attr.ints.data(),
                      attr.floats.data(), strings.data()});
  }
  single_op_ = {op.type.c_str(), op.model_inputs.size(), op.model_inputs.data(), attrs_.size(),
                attrs_.data()};
}

extern "C" {

const openatc_description* openatc_model_description(const openatc_model* model) {
  return model == nullptr ? nullptr : &InfoOf(*model).description();
}

const openatc_string* openatc_model_metadata(const openatc_model* model, const char* key) {
  if (model == nullptr || key == nullptr) return nullptr;
  const openatc_description& description = InfoOf(*model).description();
  for (size_t i = 0; i < description.num_metadata; ++i) {
    const openatc_metadata_entry& entry = description.metadata[i];
    if (std::string_view(entry.key.data, entry.key.size) == key) return &entry.value;
  }
  return nullptr;
}

const openatc_gears* openatc_model_gears(const openatc_model* model) {
  return model == nullptr ? nullptr : InfoOf(*model).gears();
}

const openatc_single_op* openatc_model_single_op(const openatc_model* model) {
  return model == nullptr ? nullptr : InfoOf(*model).single_op();
}

int openatc_model_input_format(const openatc_model* model, size_t index) {
  if (model == nullptr) return kFormatAny;
  const Program& program = InfoOf(*model).program();
  return FormatOf(program.graph->inputs(), program.input_formats, index);
}

int openatc_model_output_format(const openatc_model* model, size_t index) {
  if (model == nullptr) return kFormatAny;
  const Program& program = InfoOf(*model).program();
  return FormatOf(program.graph->outputs(), program.output_formats, index);
}

openatc_pixels openatc_model_input_pixels(const openatc_model* model, size_t index) {
  const ImageInput* image = FindImageInput(model, index);
  return image == nullptr ? OPENATC_PIXELS_NONE : static_cast<openatc_pixels>(image->pixels);
}

uint64_t openatc_model_input_max_image_bytes(const openatc_model* model, size_t index) {
  const ImageInput* image = FindImageInput(model, index);
  return image == nullptr ? 0 : image->max_bytes;
}

int64_t openatc_model_input_max_dim(const openatc_model* model, size_t index, size_t axis) {
  const openatc_port* port = openatc_model_input(model, index);
  if (port == nullptr || port->rank < 0 || axis >= port->rank) return -1;
  const Program& program = InfoOf(*model).program();
  const Dim dim = program.graph->inputs()[index]->shape()[static_cast<int64_t>(axis)];
  for (const DimBound& bound : program.dim_bounds) {
    if (bound.name == dim.name() && bound.max != DimBound::kNoLimit) return bound.max;
  }
  return -1;
}

}  // extern "C"
}  // namespace openatc
