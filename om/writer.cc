#include <llvm/ADT/DenseMap.h>

#include <climits>
#include <deque>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/file.h"
#include "graph/ir/limits.h"
#include "om/checksum.h"
#include "om/container.h"
#include "om/model_file.h"
#include "om/records.h"
#include "om/schema.pb.h"

namespace openatc {
namespace {

// A longer string goes to the data section, where equal ones are stored once.
constexpr size_t kMaxInlineString = 64;

// The data section, as views of the program's own memory.
class DataSection {
 public:
  void Add(std::string_view bytes, schema::Blob& blob) {
    static constexpr char kPadding[kTensorAlignment] = {};
    blob.set_size(bytes.size());
    const auto [seen, is_unseen] = offsets_by_address_.try_emplace({bytes.data(), bytes.size()});
    if (is_unseen) seen->second = offsets_.try_emplace(bytes, size_).first->second;
    blob.set_offset(seen->second);
    if (seen->second != size_ || bytes.empty()) return;
    const size_t padding = -bytes.size() % kTensorAlignment;
    pieces_.push_back(bytes);
    if (padding != 0) pieces_.emplace_back(kPadding, padding);
    size_ += bytes.size() + padding;
  }

  void AddOwned(std::string bytes, schema::Blob& blob) {
    Add(owned_.emplace_back(std::move(bytes)), blob);
  }

  const Pieces& pieces() const { return pieces_; }

 private:
  struct Hasher {
    size_t operator()(std::string_view bytes) const { return Hash(bytes); }
  };
  std::unordered_map<std::string_view, uint64_t, Hasher> offsets_;
  // Each call of a function has its own constants over the same memory, which is hashed once.
  std::map<std::pair<const char*, size_t>, uint64_t> offsets_by_address_;
  std::deque<std::string> owned_;
  Pieces pieces_;
  uint64_t size_ = 0;
};

class ValueNumbers {
 public:
  bool Has(const Value* value) const { return numbers_.count(value) != 0; }
  void Add(const Value* value) { numbers_.try_emplace(value, numbers_.size()); }
  uint32_t Of(const Value* value) const {
    const auto entry = numbers_.find(value);
    CHECK_THAT(entry != numbers_.end());
    return entry->second;
  }

 private:
  llvm::DenseMap<const Value*, uint32_t> numbers_ = {{nullptr, 0}};
};

void EncodeSource(const Value& value, schema::Source& out) {
  const SourceTensor& source = value.source;
  if (source.name != value.name) out.set_name(source.name);
  if (source.node != value.producer()->name) out.set_node(source.node);
  out.mutable_axes()->Add(source.axes.begin(), source.axes.end());
}

class Writer {
 public:
  // The file's pieces, which point into this writer and into `program`.
  Result<Pieces> Encode(const Program& program) {
    RETURN_IF_ERROR(EncodeGraph(*program.graph, 0, *message_.mutable_graph()));
    EncodeRecords(program, message_);
    for (const EmbeddedFile& file : program.embedded.files) {
      EncodeFile(file, *message_.add_embedded_files());
    }
    if (message_.ByteSizeLong() > INT_MAX) {
      return Unsupported("the nodes and their attributes take more than 2 GB")
          .Fix("store large attributes as tensors");
    }
    program_section_ = message_.SerializeAsString();
    header_ = MakeHeader(data_.pieces(), program_section_);
    Pieces pieces = {header_};
    pieces.insert(pieces.end(), data_.pieces().begin(), data_.pieces().end());
    pieces.push_back(program_section_);
    return pieces;
  }

 private:
  void EncodeFile(const EmbeddedFile& file, schema::EmbeddedFile& out) {
    out.set_kind(static_cast<uint32_t>(file.kind));
    out.set_path(file.path);
    data_.Add(file.content, *out.mutable_content());
    out.set_checksum(Hash(file.content));
    for (const auto& [name, index] : file.links) {
      schema::EmbeddedFile::Link& link = *out.add_links();
      link.set_name(name);
      link.set_file(index);
    }
  }

  void EncodeTensor(const Tensor& tensor, schema::Tensor& out) {
    out.set_dtype(static_cast<uint32_t>(tensor.dtype()));
    out.mutable_dims()->Add(tensor.dims().begin(), tensor.dims().end());
    if (tensor.dtype() != DType::kString) {
      data_.Add({tensor.raw<char>(), tensor.bytes()}, *out.mutable_data());
      return;
    }
    std::string joined;
    for (const std::string_view text : tensor.values<std::string_view>()) {
      joined += text;
      out.add_string_sizes(text.size());
    }
    data_.AddOwned(std::move(joined), *out.mutable_data());
  }

  uint32_t TypeIndex(const Type& type) {
    schema::Type out;
    out.set_kind(static_cast<uint32_t>(type.kind));
    out.set_is_optional(type.is_optional);
    out.set_dtype(static_cast<uint32_t>(type.dtype));
    out.set_key_dtype(static_cast<uint32_t>(type.key_dtype));
    out.set_has_rank(type.shape.has_rank());
    // Protobuf 3.21 damages the message if memory runs out in add_dims(std::string&&).
    for (const Dim dim : type.shape) *out.add_dims() = dim.ToString();
    if (type.elements) {
      out.set_has_elements(true);
      for (const Dim element : *type.elements) *out.add_elements() = element.ToString();
    }
    const auto [entry, is_new] = types_.try_emplace(out.SerializeAsString(), types_.size());
    if (is_new) *message_.add_types() = std::move(out);
    return entry->second;
  }

  void EncodeValue(const Value* value, ValueNumbers& numbers, schema::Value& out) {
    numbers.Add(value);
    out.set_name(value->name);
    out.set_type(TypeIndex(value->type));
  }

  void EncodeAttribute(const std::string& name, const Attribute& value, schema::Attribute& out) {
    out.set_name(name);
    out.set_kind(static_cast<uint32_t>(value.kind()));
    switch (value.kind()) {
      case AttrKind::kInt:
        return out.add_ints(value.Int());
      case AttrKind::kFloat:
        return out.add_floats(value.Float());
      case AttrKind::kString:
        if (value.String().size() <= kMaxInlineString) return out.add_strings(value.String());
        return data_.Add(value.String(), *out.mutable_long_string());
      case AttrKind::kTensor:
        return EncodeTensor(value.AsTensor(), *out.add_tensors());
      case AttrKind::kListInt:
        return out.mutable_ints()->Add(value.Ints().begin(), value.Ints().end());
      case AttrKind::kListFloat:
        return out.mutable_floats()->Add(value.Floats().begin(), value.Floats().end());
      case AttrKind::kListString:
        for (const std::string& text : value.Strings()) out.add_strings(text);
        return;
      case AttrKind::kListTensor:
        for (const Tensor& tensor : value.Tensors()) EncodeTensor(tensor, *out.add_tensors());
        return;
    }
  }

  Status EncodeNode(const Node& node, int depth, ValueNumbers& numbers, schema::Node& out) {
    out.set_op_set(static_cast<uint32_t>(node.set()));
    out.set_op(node.op());
    out.set_name(node.name);
    out.set_origin(node.origin);
    out.set_device(node.device);
    for (const Value* input : node.inputs()) out.add_inputs(numbers.Of(input));
    for (const std::string& name : node.fused_from) out.add_fused_from(name);
    for (const Value* output : node.outputs()) {
      schema::Value& encoded = *out.add_outputs();
      EncodeValue(output, numbers, encoded);
      if (!output->source.name.empty()) EncodeSource(*output, *encoded.mutable_source());
    }
    for (const auto& [name, value] : node.attrs)
      EncodeAttribute(name, value, *out.add_attributes());
    for (const Subgraph& subgraph : node.subgraphs) {
      schema::Subgraph& encoded = *out.add_subgraphs();
      encoded.set_name(subgraph.name);
      RETURN_IF_ERROR(EncodeGraph(*subgraph.graph, depth + 1, *encoded.mutable_graph()));
    }
    return OkStatus();
  }

  void EncodeConstants(ArrayRef<Value*> values, ValueNumbers& numbers, schema::Graph& out) {
    for (const Value* value : values) {
      if (numbers.Has(value) || value->constant() == nullptr) continue;
      numbers.Add(value);
      schema::Constant& constant = *out.add_constants();
      constant.set_name(value->name);
      EncodeTensor(*value->constant(), *constant.mutable_tensor());
    }
  }

  Status EncodeGraph(const Graph& graph, int depth, schema::Graph& out) {
    if (depth > kMaxNesting) return NestedTooDeeply();
    out.set_name(graph.name);
    ValueNumbers numbers;
    for (const Value* input : graph.inputs()) EncodeValue(input, numbers, *out.add_inputs());
    // In the order of use, so that a run reads the file from front to back.
    for (const Node& node : graph.nodes()) EncodeConstants(node.inputs(), numbers, out);
    EncodeConstants(graph.outputs(), numbers, out);
    for (const Node& node : graph.nodes()) {
      RETURN_IF_ERROR(EncodeNode(node, depth, numbers, *out.add_nodes()));
    }
    for (size_t i = 0; i < graph.outputs().size(); ++i) {
      schema::Output& output = *out.add_outputs();
      output.set_name(graph.output_name(i));
      output.set_value(numbers.Of(graph.outputs()[i]));
    }
    return OkStatus();
  }

  schema::Program message_;
  std::map<std::string, uint32_t> types_;
  DataSection data_;
  std::string header_;
  std::string program_section_;
};

}  // namespace

Status WriteProgram(const Program& program, const std::string& path) {
  Writer writer;
  ASSIGN_OR_RETURN(const Pieces pieces, writer.Encode(program));
  ASSIGN_OR_RETURN(AtomicWriter file, AtomicWriter::Create(path));
  for (const std::string_view piece : pieces) RETURN_IF_ERROR(file.Append(piece));
  return file.Commit();
}

Result<std::string> SerializeProgram(const Program& program) {
  Writer writer;
  ASSIGN_OR_RETURN(const Pieces pieces, writer.Encode(program));
  std::string bytes;
  for (const std::string_view piece : pieces) bytes += piece;
  return bytes;
}

}  // namespace openatc
