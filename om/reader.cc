#include <google/protobuf/io/coded_stream.h>

#include <algorithm>
#include <climits>
#include <map>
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

template <typename T>
using Repeated = google::protobuf::RepeatedPtrField<T>;

// The checksums matched, so the file was written like this.
Status Malformed(std::string_view what) {
  return Damaged(fmt::format("the program is malformed: {}", what));
}

template <typename Enum>
Result<Enum> DecodeEnum(uint32_t number, Enum last, std::string_view what) {
  if (number <= static_cast<uint32_t>(last)) return static_cast<Enum>(number);
  return Malformed(fmt::format("there is no {} {}", what, number));
}

Result<DType> DecodeDType(uint32_t number) {
  return DecodeEnum(number, static_cast<DType>(kNumDTypes - 1), "element type");
}

Result<std::vector<Dim>> DecodeDims(const Repeated<std::string>& texts) {
  std::vector<Dim> dims;
  for (std::string_view text : texts) {
    const Result<Dim> dim = Dim::Parse(text);
    if (!dim.ok() || !text.empty()) return Malformed("a dim cannot be read");
    dims.push_back(*dim);
  }
  return dims;
}

Result<Type> DecodeType(const schema::Type& in) {
  RETURN_IF_ERROR(CheckRank(in.dims_size()));
  Type type;
  type.is_optional = in.is_optional();
  ASSIGN_OR_RETURN(type.kind, DecodeEnum(in.kind(), ValueKind::kMapSequence, "kind of value"));
  ASSIGN_OR_RETURN(type.dtype, DecodeDType(in.dtype()));
  ASSIGN_OR_RETURN(type.key_dtype, DecodeDType(in.key_dtype()));
  ASSIGN_OR_RETURN(const std::vector<Dim> dims, DecodeDims(in.dims()));
  for (const Dim dim : dims) {
    if (dim.is_constant() && dim.value() < 0) return Malformed("a dim is negative");
  }
  if (in.has_rank()) type.shape = Shape(ArrayRef<Dim>(dims));
  if (in.has_elements()) {
    if (!TracksElements(type.dtype, type.shape) ||
        type.shape.NumElements() != Dim(in.elements_size())) {
      return Malformed("the elements of a type do not fit its shape");
    }
    ASSIGN_OR_RETURN(type.elements, DecodeDims(in.elements()));
  }
  return type;
}

Status DecodeSource(const schema::Source& in, Value& value) {
  value.source = {in.name().empty() ? value.name : in.name(),
                  in.node().empty() ? value.producer()->name : in.node(),
                  {in.axes().begin(), in.axes().end()}};
  std::vector<int> sorted = value.source.axes;
  std::sort(sorted.begin(), sorted.end());
  for (int i = 0; i < std::ssize(sorted); ++i) {
    if (sorted[i] != i) return Malformed("the axes of a source tensor are no permutation");
  }
  return OkStatus();
}

class Reader {
 public:
  Reader(std::string_view data, std::shared_ptr<const void> owner)
      : data_(data), owner_(std::move(owner)) {}

  Result<Program> Decode(const schema::Program& in) {
    for (const schema::Type& type : in.types()) {
      ASSIGN_OR_RETURN(types_.emplace_back(), DecodeType(type));
    }
    Program program;
    ASSIGN_OR_RETURN(program.graph, DecodeGraph(in.graph()));
    if (!DecodeRecords(in, program)) return Malformed("its records do not fit its inputs");
    for (const schema::EmbeddedFile& file : in.embedded_files()) {
      ASSIGN_OR_RETURN(program.embedded.files.emplace_back(),
                       DecodeFile(file, in.embedded_files_size()));
    }
    return program;
  }

 private:
  Result<std::string_view> DecodeBlob(const schema::Blob& in) const {
    if (in.offset() % kTensorAlignment != 0 || in.offset() > data_.size() ||
        in.size() > data_.size() - in.offset()) {
      return Malformed(fmt::format("{} bytes at offset {} do not fit a data section of {}",
                                   in.size(), in.offset(), data_.size()));
    }
    return data_.substr(in.offset(), in.size());
  }

  // Code is verified even where the caller skips the weights' checksum.
  Result<EmbeddedFile> DecodeFile(const schema::EmbeddedFile& in, uint32_t num_files) const {
    EmbeddedFile file{.path = in.path(), .owner = owner_};
    ASSIGN_OR_RETURN(file.kind, DecodeEnum(in.kind(), EmbeddedFile::Kind::kConfig, "kind of file"));
    ASSIGN_OR_RETURN(file.content, DecodeBlob(in.content()));
    if (Hash(file.content) != in.checksum()) {
      return Damaged("the file was altered: the checksum of its embedded code does not match");
    }
    for (const schema::EmbeddedFile::Link& link : in.links()) {
      if (link.file() >= num_files) return Malformed("a library links to a file that is not there");
      file.links[link.name()] = link.file();
    }
    return file;
  }

  Result<Tensor> DecodeStrings(const schema::Tensor& in, DimsRef dims,
                               std::string_view text) const {
    struct Strings {
      std::vector<std::string_view> views;
      std::shared_ptr<const void> text_owner;
    };
    const auto strings = std::make_shared<Strings>();
    strings->text_owner = owner_;
    strings->views.reserve(in.string_sizes_size() + 1);  // an empty tensor has an address too
    for (const uint64_t size : in.string_sizes()) {
      if (size > text.size()) return Malformed("a string runs past the text of its tensor");
      strings->views.push_back(text.substr(0, size));
      text.remove_prefix(size);
    }
    return Tensor::View(DType::kString, dims, strings->views.data(), strings);
  }

  Result<Tensor> DecodeTensor(const schema::Tensor& in) const {
    ASSIGN_OR_RETURN(const DType dtype, DecodeDType(in.dtype()));
    if (dtype == DType::kUndefined) return Malformed("a tensor has no element type");
    ASSIGN_OR_RETURN(const std::string_view bytes, DecodeBlob(in.data()));
    const DimsRef dims(in.dims().data(), in.dims().size());
    const size_t stored =
        dtype == DType::kString ? in.string_sizes_size() * SizeOf(dtype) : bytes.size();
    if (const Result<size_t> size = ByteSize(dtype, dims); !size.ok() || *size != stored) {
      return Malformed(fmt::format("a tensor {}{} has {} bytes", dtype, ToString(dims), stored));
    }
    if (dtype == DType::kString) return DecodeStrings(in, dims, bytes);
    if (dtype == DType::kBool &&
        std::any_of(bytes.begin(), bytes.end(), [](uint8_t byte) { return byte > 1; })) {
      return Malformed("a bool is neither 0 nor 1");
    }
    return Tensor::View(dtype, dims, bytes.data(), owner_);
  }

  // Nodes with equal bytes share one copy in memory too.
  Result<Attribute> DecodeLongString(const schema::Blob& in) {
    ASSIGN_OR_RETURN(const std::string_view bytes, DecodeBlob(in));
    return long_strings_.try_emplace({in.offset(), in.size()}, bytes).first->second;
  }

  Result<Attribute> DecodeAttribute(const schema::Attribute& in) {
    ASSIGN_OR_RETURN(const AttrKind kind,
                     DecodeEnum(in.kind(), AttrKind::kListTensor, "kind of attribute"));
    std::vector<Tensor> tensors;
    for (const schema::Tensor& tensor : in.tensors()) {
      ASSIGN_OR_RETURN(tensors.emplace_back(), DecodeTensor(tensor));
    }
    switch (kind) {
      case AttrKind::kInt:
        if (in.ints_size() == 1) return Attribute(in.ints(0));
        break;
      case AttrKind::kFloat:
        if (in.floats_size() == 1) return Attribute(in.floats(0));
        break;
      case AttrKind::kString:
        if (in.has_long_string()) return DecodeLongString(in.long_string());
        if (in.strings_size() == 1) return Attribute(in.strings(0));
        break;
      case AttrKind::kTensor:
        if (tensors.size() == 1) return Attribute(tensors[0]);
        break;
      case AttrKind::kListInt:
        return Attribute(std::vector<int64_t>(in.ints().begin(), in.ints().end()));
      case AttrKind::kListFloat:
        return Attribute(std::vector<float>(in.floats().begin(), in.floats().end()));
      case AttrKind::kListString:
        return Attribute(std::vector<std::string>(in.strings().begin(), in.strings().end()));
      case AttrKind::kListTensor:
        return Attribute(std::move(tensors));
    }
    return Malformed("an attribute does not have one value");
  }

  Result<const Type*> TypeOf(const schema::Value& in) const {
    if (in.type() >= types_.size()) return Malformed("a value has no type");
    return &types_[in.type()];
  }

  Status DecodeNode(const schema::Node& in, Graph& graph, std::vector<Value*>& values) {
    if (++num_nodes_ > kMaxNodes) return TooManyNodes();
    ASSIGN_OR_RETURN(const OpSet set, DecodeEnum(in.op_set(), OpSet::kCustom, "operator set"));
    SmallVector<Value*> inputs;
    for (const uint32_t number : in.inputs()) {
      if (number >= values.size()) return Malformed("a node reads a value before it is made");
      inputs.push_back(values[number]);
    }
    Node& node = *graph.AddNode(set, in.op(), inputs, in.outputs_size());
    node.name = in.name();
    node.origin = in.origin();
    node.device = in.device();
    node.fused_from.assign(in.fused_from().begin(), in.fused_from().end());
    for (int i = 0; i < in.outputs_size(); ++i) {
      ASSIGN_OR_RETURN(const Type* type, TypeOf(in.outputs(i)));
      node.output(i)->name = in.outputs(i).name();
      node.output(i)->type = *type;
      if (in.outputs(i).has_source()) {
        RETURN_IF_ERROR(DecodeSource(in.outputs(i).source(), *node.output(i)));
      }
      values.push_back(node.output(i));
    }
    for (const schema::Attribute& attribute : in.attributes()) {
      ASSIGN_OR_RETURN(Attribute value, DecodeAttribute(attribute));
      node.attrs.Set(attribute.name(), std::move(value));
    }
    for (const schema::Subgraph& subgraph : in.subgraphs()) {
      ASSIGN_OR_RETURN(std::unique_ptr<Graph> body, DecodeGraph(subgraph.graph()));
      node.subgraphs.push_back({subgraph.name(), std::move(body)});
    }
    return OkStatus();
  }

  Result<std::unique_ptr<Graph>> DecodeGraph(const schema::Graph& in) {
    auto graph = std::make_unique<Graph>();
    graph->name = in.name();
    std::vector<Value*> values = {nullptr};
    for (const schema::Value& input : in.inputs()) {
      ASSIGN_OR_RETURN(const Type* type, TypeOf(input));
      values.push_back(graph->AddInput(input.name(), *type));
    }
    for (const schema::Constant& constant : in.constants()) {
      ASSIGN_OR_RETURN(Tensor tensor, DecodeTensor(constant.tensor()));
      values.push_back(graph->AddConstant(std::move(tensor), constant.name()));
    }
    for (const schema::Node& node : in.nodes()) RETURN_IF_ERROR(DecodeNode(node, *graph, values));
    for (const schema::Output& output : in.outputs()) {
      if (output.value() == 0 || output.value() >= values.size()) {
        return Malformed("an output has no value");
      }
      graph->AddOutput(output.name(), values[output.value()]);
    }
    return graph;
  }

  std::string_view data_;
  std::shared_ptr<const void> owner_;
  std::vector<Type> types_;
  int64_t num_nodes_ = 0;
  std::map<std::pair<uint64_t, uint64_t>, Attribute> long_strings_;
};

bool ParseMessage(std::string_view bytes, schema::Program& message) {
  if (bytes.size() > INT_MAX) return false;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(bytes.data()),
                                                static_cast<int>(bytes.size()));
  // A level of nesting is a graph, a node and a subgraph. The innermost graph has parts too.
  stream.SetRecursionLimit(3 * (kMaxNesting + 2));
  return message.ParseFromCodedStream(&stream) && stream.ConsumedEntireMessage();
}

}  // namespace

Result<Program> ReadProgramFromMemory(std::string_view bytes, const ReadOptions& options,
                                      std::shared_ptr<const void> owner) {
  const bool is_aligned = reinterpret_cast<uintptr_t>(bytes.data()) % kTensorAlignment == 0;
  if (options.copy || owner == nullptr || !is_aligned) {
    ASSIGN_OR_RETURN(std::shared_ptr<void> copy, AllocateBytes(bytes.size()));
    char* data = static_cast<char*>(copy.get());
    bytes = {data, bytes.copy(data, bytes.size())};
    owner = std::move(copy);
  }
  ASSIGN_OR_RETURN(const Sections sections, OpenContainer(bytes, options));
  schema::Program message;
  if (!ParseMessage(sections.program, message)) return Malformed("it does not parse");
  return Reader(sections.data, std::move(owner)).Decode(message);
}

Result<Program> ReadProgram(const std::string& path, const ReadOptions& options) {
  ASSIGN_OR_RETURN(MappedFile mapped, MappedFile::Open(path, options.copy));
  const auto file = std::make_shared<MappedFile>(std::move(mapped));
  ReadOptions in_place = options;
  in_place.copy = false;
  Result<Program> program = ReadProgramFromMemory(file->bytes(), in_place, file);
  if (!program.ok()) return program.status().At(path);
  return program;
}

}  // namespace openatc
