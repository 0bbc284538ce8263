#include "om/records.h"

#include <llvm/ADT/STLExtras.h>

namespace openatc {
namespace {

template <typename Items, typename Field>
void AddAll(const Items& items, Field* field) {
  field->Add(items.begin(), items.end());
}

template <typename Field>
auto ToVector(const Field& field) {
  return std::vector<typename Field::value_type>(field.begin(), field.end());
}

void EncodeGears(const Gears& gears, schema::Gears& out) {
  out.set_kind(static_cast<uint32_t>(gears.kind));
  for (const auto& choice : gears.choices) AddAll(choice, out.add_choices()->mutable_sizes());
  for (const Gears::Place& place : gears.dims) {
    schema::Gears::Place& dim = *out.add_dims();
    dim.set_input(place.input);
    dim.set_axis(place.axis);
    dim.set_column(place.column);
  }
}

bool DecodeGears(const schema::Gears& in, const Graph& graph, Gears& gears) {
  if (in.choices().empty()) return false;
  // The sizes in a choice, for each kind.
  const int columns[] = {-1, 1, 2, in.choices(0).sizes_size()};
  if (in.kind() >= std::size(columns)) return false;
  gears.kind = static_cast<Gears::Kind>(in.kind());
  for (const schema::Gears::Choice& choice : in.choices()) {
    if (choice.sizes_size() != columns[in.kind()]) return false;
    gears.choices.push_back(ToVector(choice.sizes()));
  }
  for (const schema::Gears::Place& dim : in.dims()) {
    if (dim.input() >= graph.inputs().size() || dim.column() >= gears.choices[0].size()) {
      return false;
    }
    const Type& type = graph.inputs()[dim.input()]->type;
    if (!type.is_tensor() || dim.axis() >= type.shape.dims().size()) return false;
    gears.dims.push_back({dim.input(), dim.axis(), dim.column()});
  }
  return true;
}

void EncodeSingleOp(const SingleOp& op, schema::SingleOp& out) {
  out.set_type(op.type);
  AddAll(op.model_inputs, out.mutable_model_inputs());
  for (const SingleOp::Attr& attr : op.attrs) {
    schema::SingleOp::Attr& encoded = *out.add_attrs();
    encoded.set_name(attr.name);
    encoded.set_type(attr.type);
    AddAll(attr.ints, encoded.mutable_ints());
    AddAll(attr.floats, encoded.mutable_floats());
    AddAll(attr.strings, encoded.mutable_strings());
  }
}

bool DecodeSingleOp(const schema::SingleOp& in, const Graph& graph, SingleOp& op) {
  op.type = in.type();
  op.model_inputs = ToVector(in.model_inputs());
  for (const schema::SingleOp::Attr& attr : in.attrs()) {
    op.attrs.push_back({attr.name(), attr.type(), ToVector(attr.ints()), ToVector(attr.floats()),
                        ToVector(attr.strings())});
  }
  const int num_inputs = static_cast<int>(graph.inputs().size());
  return llvm::all_of(op.model_inputs, [&](int i) { return i >= -1 && i < num_inputs; });
}

void EncodeDescription(const ModelDescription& description, schema::Description& out) {
  out.set_producer_name(description.producer_name);
  out.set_producer_version(description.producer_version);
  out.set_model_version(description.model_version);
  out.set_domain(description.domain);
  out.set_doc_string(description.doc_string);
  out.set_graph_doc_string(description.graph_doc_string);
  for (const auto& [key, value] : description.metadata) {
    schema::Description::Entry& entry = *out.add_metadata();
    entry.set_key(key);
    entry.set_value(value);
  }
}

ModelDescription DecodeDescription(const schema::Description& in) {
  ModelDescription description{.producer_name = in.producer_name(),
                               .producer_version = in.producer_version(),
                               .model_version = in.model_version(),
                               .domain = in.domain(),
                               .doc_string = in.doc_string(),
                               .graph_doc_string = in.graph_doc_string()};
  for (const schema::Description::Entry& entry : in.metadata()) {
    description.metadata.emplace_back(entry.key(), entry.value());
  }
  return description;
}

}  // namespace

void EncodeRecords(const Program& program, schema::Program& out) {
  for (const CustomOpRecord& record : program.custom_ops) {
    schema::CustomOp& op = *out.add_custom_ops();
    op.set_name(record.name);
    op.set_signature(record.signature);
    op.set_package(record.package);
    op.set_is_embedded(record.is_embedded);
  }
  AddAll(program.embedded.not_carried, out.mutable_not_carried());
  for (const auto& [name, version] : program.op_versions) {
    schema::OpVersion& encoded = *out.add_op_versions();
    encoded.set_name(name);
    encoded.set_version(version);
  }
  for (const DimBound& bound : program.dim_bounds) {
    schema::DimBound& encoded = *out.add_dim_bounds();
    encoded.set_name(bound.name);
    encoded.set_min(bound.min);
    encoded.set_max(bound.max);
  }
  for (const auto& [name, levels] : program.source_levels) {
    schema::SourceLevels& encoded = *out.add_source_levels();
    encoded.set_name(name);
    encoded.set_scale(levels.scale);
    encoded.set_zero_point(levels.zero_point);
  }
  EncodeDescription(program.description, *out.mutable_description());
  out.set_strict_math(program.strict_math);
  if (program.gears.kind != Gears::Kind::kNone) EncodeGears(program.gears, *out.mutable_gears());
  if (program.single_op) EncodeSingleOp(*program.single_op, *out.mutable_single_op());
  for (const ImageInput& image : program.image_inputs) {
    schema::ImageInput& encoded = *out.add_image_inputs();
    encoded.set_input(image.input);
    encoded.set_pixels(static_cast<uint32_t>(image.pixels));
    encoded.set_max_bytes(image.max_bytes);
  }
  AddAll(program.input_formats, out.mutable_input_formats());
  AddAll(program.output_formats, out.mutable_output_formats());
}

bool DecodeRecords(const schema::Program& in, Program& program) {
  for (const schema::CustomOp& op : in.custom_ops()) {
    program.custom_ops.push_back({op.name(), op.signature(), op.package(), op.is_embedded()});
  }
  program.embedded.not_carried = ToVector(in.not_carried());
  for (const schema::OpVersion& op : in.op_versions())
    program.op_versions[op.name()] = op.version();
  for (const schema::DimBound& bound : in.dim_bounds()) {
    program.dim_bounds.push_back({bound.name(), bound.min(), bound.max()});
  }
  for (const schema::SourceLevels& levels : in.source_levels()) {
    program.source_levels[levels.name()] = {levels.scale(), levels.zero_point()};
  }
  program.description = DecodeDescription(in.description());
  program.strict_math = in.strict_math();
  program.input_formats = ToVector(in.input_formats());
  program.output_formats = ToVector(in.output_formats());
  for (const schema::ImageInput& image : in.image_inputs()) {
    if (image.input() >= program.graph->inputs().size() ||
        program.graph->inputs()[image.input()]->shape().rank() != 4 ||
        image.pixels() > static_cast<uint32_t>(ImageInput::Pixels::kNv12)) {
      return false;
    }
    program.image_inputs.push_back(
        {image.input(), static_cast<ImageInput::Pixels>(image.pixels()), image.max_bytes()});
  }
  return (!in.has_gears() || DecodeGears(in.gears(), *program.graph, program.gears)) &&
         (!in.has_single_op() ||
          DecodeSingleOp(in.single_op(), *program.graph, program.single_op.emplace()));
}

}  // namespace openatc
