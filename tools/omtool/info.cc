
#include <llvm/ADT/StringRef.h>

#include <map>
#include <nlohmann/json.hpp>

#include "base/printable.h"
#include "base/sha256.h"
#include "graph/text/text.h"
#include "plugin/elf_links.h"
#include "tools/omtool/commands.h"

namespace openatc::omtool {
namespace {

using Json = nlohmann::ordered_json;

constexpr int64_t kMaxPrintedElements = 16;
constexpr size_t kMaxPrintedText = 200;

// Of a graph and its subgraphs.
struct Contents {
  void Add(const Graph& graph) {
    for (const Value* value : graph.constants()) {
      weights[value->constant()->raw()] = value->constant()->bytes();
    }
    for (const Node& node : graph.nodes()) {
      ++operators[node.set() == OpSet::kBuiltin ? node.op() : "ge::" + node.op()];
      if (!node.device.empty()) ++devices[node.device][node.op()];
      for (const Subgraph& subgraph : node.subgraphs) Add(*subgraph.graph);
    }
  }

  size_t WeightBytes() const {
    size_t total = 0;
    for (const auto& [address, bytes] : weights) total += bytes;
    return total;
  }

  std::map<std::string, int> operators;
  std::map<std::string, std::map<std::string, int>> devices;  // the operators on each but the CPU
  std::map<const void*, size_t> weights;                      // equal constants share an address
};

Json DescribePort(const std::string& name, const Type& type) {
  Json shape = type.shape.has_rank() ? Json::array() : Json();
  for (const Dim dim : type.shape) {
    if (dim.is_constant()) {
      shape.push_back(dim.value());
    } else {
      shape.push_back(dim.is_unknown() ? Json() : Json(dim.ToString()));
    }
  }
  return {
      {"name", name}, {"type", type.ToString()}, {"dtype", NameOf(type.dtype)}, {"shape", shape}};
}

const char* KindOf(const EmbeddedFile& file) {
  constexpr const char* kNames[] = {"operators", "dependency", "config"};
  return kNames[static_cast<int>(file.kind)];
}

Json DescribeFile(const EmbeddedFile& file) {
  const bool is_code = file.kind != EmbeddedFile::Kind::kConfig;
  return {{"path", file.path},
          {"kind", KindOf(file)},
          {"architecture", is_code ? Json(ArchitectureOf(file.content)) : Json()},
          {"bytes", file.content.size()},
          {"sha256", Sha256(file.content)}};
}

void PrintCode(const EmbeddedCode& code) {
  for (const EmbeddedFile& file : code.files) {
    const bool is_code = file.kind != EmbeddedFile::Kind::kConfig;
    fmt::print("embedded   {}\n           {}{}, {} bytes, sha256 {}\n", Printable(file.path),
               KindOf(file), is_code ? " for " + ArchitectureOf(file.content) : "",
               file.content.size(), Sha256(file.content));
  }
  for (const std::string& what : code.not_carried) fmt::print("not carried: {}\n", Printable(what));
}

// On one line, and cut between two characters if it is long.
std::string Excerpt(std::string_view text) {
  if (text.size() <= kMaxPrintedText) return Printable(text);
  size_t length = kMaxPrintedText;
  while (length > kMaxPrintedText - 3 && (text[length] & 0xc0) == 0x80) --length;
  return fmt::format("{}... ({} bytes; --json has all)", Printable(text.substr(0, length)),
                     text.size());
}

void PrintDescription(const Program& program) {
  const auto print = [](std::string_view label, std::string_view text) {
    if (!text.empty()) fmt::print("{:<11}{}\n", label, Excerpt(text));
  };
  const ModelDescription& about = program.description;
  print("name", program.graph->name);
  print("producer", llvm::StringRef(about.producer_name + " " + about.producer_version).trim(' '));
  if (about.model_version != 0) print("version", std::to_string(about.model_version));
  print("domain", about.domain);
  print("doc", about.doc_string);
  print("graph doc", about.graph_doc_string);
  for (const auto& [key, value] : about.metadata) {
    fmt::print("metadata   {}: {}\n", Excerpt(key), Excerpt(value));
  }
}

void PrintJson(const Program& program, const Contents& contents) {
  const Graph& graph = *program.graph;
  const ModelDescription& about = program.description;
  Json json = {{"name", graph.name},
               {"producer_name", about.producer_name},
               {"producer_version", about.producer_version},
               {"model_version", about.model_version},
               {"domain", about.domain},
               {"doc_string", about.doc_string},
               {"graph_doc_string", about.graph_doc_string},
               {"metadata", Json::object_t(about.metadata.begin(), about.metadata.end())},
               {"inputs", Json::array()},
               {"outputs", Json::array()},
               {"dim_bounds", Json::object()},
               {"custom_ops", Json::array()},
               {"embedded", Json::array()},
               {"not_carried", program.embedded.not_carried},
               {"operators", contents.operators},
               {"devices", contents.devices},
               {"weight_bytes", contents.WeightBytes()},
               {"strict_math", program.strict_math}};
  for (const Value* input : graph.inputs()) {
    json["inputs"].push_back(DescribePort(input->name, input->type));
  }
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    json["outputs"].push_back(DescribePort(graph.output_name(i), graph.outputs()[i]->type));
  }
  for (const DimBound& bound : program.dim_bounds) {
    json["dim_bounds"][bound.name] = {{"min", bound.min}, {"max", bound.max}};
  }
  for (const CustomOpRecord& op : program.custom_ops) {
    json["custom_ops"].push_back({{"name", op.name},
                                  {"signature", op.signature},
                                  {"package", op.package},
                                  {"embedded", op.is_embedded}});
  }
  for (const EmbeddedFile& file : program.embedded.files)
    json["embedded"].push_back(DescribeFile(file));
  fmt::print("{}\n", json.dump(2, ' ', false, Json::error_handler_t::replace));
}

void PrintText(const Program& program, const Contents& contents) {
  const Graph& graph = *program.graph;
  PrintDescription(program);
  for (const Value* input : graph.inputs()) {
    fmt::print("input      {}: {}\n", Printable(input->name), input->type);
  }
  for (size_t i = 0; i < graph.outputs().size(); ++i) {
    fmt::print("output     {}: {}\n", Printable(graph.output_name(i)), graph.outputs()[i]->type);
  }
  for (const DimBound& bound : program.dim_bounds) {
    fmt::print("bound      {}: {}~{}\n", Printable(bound.name), bound.min, bound.max);
  }
  for (const CustomOpRecord& op : program.custom_ops) {
    fmt::print("needs      {}, from {}\n", Printable(op.name), Printable(op.package));
  }
  PrintCode(program.embedded);
  for (const auto& [name, count] : contents.operators)
    fmt::print("nodes      {} {}\n", count, Printable(name));
  for (const auto& [device, operators] : contents.devices) {
    for (const auto& [name, count] : operators)
      fmt::print("device     {}: {} {}\n", Printable(device), count, Printable(name));
  }
  fmt::print("weights    {} bytes\n", contents.WeightBytes());
  if (program.strict_math) fmt::print("math       strict\n");
}

}  // namespace

// Reads the file without loading it, so it needs no operator package and runs no plugin.
Status Info(const Request& request) {
  if (request.graph && request.json) {
    return Invalid("the graph has no JSON form").At("omtool info").Fix("drop --graph or --json");
  }
  ASSIGN_OR_RETURN(const Program program, ReadProgram(request.model, request.read));
  if (request.graph) {
    fmt::print("{}", PrintGraph(*program.graph, kMaxPrintedElements));
    return OkStatus();
  }
  Contents contents;
  contents.Add(*program.graph);
  (request.json ? PrintJson : PrintText)(program, contents);
  return OkStatus();
}

}  // namespace openatc::omtool
