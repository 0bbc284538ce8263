// The table of styles, what each cannot serve, and which templates make a package.
#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/quote.h"
#include "base/shell_quote.h"
#include "base/suggest.h"
#include "tools/opptool/scaffold/facts.h"
#include "tools/opptool/scaffold/style.h"

namespace openatc::scaffold {
namespace {

constexpr std::string_view kUseGe = "use another style, such as --style=ge";

Status CheckSpellings(const OperatorSpec& op, std::string_view column) {
  for (const Port& port : llvm::concat<const Port>(op.inputs, op.outputs)) {
    for (const DType dtype : port.dtypes) {
      if (Spelling(NameOf(dtype)).contains(column)) continue;
      return CannotServe(op, fmt::format("this style has no tensors of {}", dtype), kUseGe);
    }
  }
  const auto attr = std::ranges::find(op.attrs, AttrKind::kTensor, &Attr::kind);
  if (attr == op.attrs.end()) return OkStatus();
  return CannotServe(op, "this style cannot read the tensor attribute " + Quote(attr->model_name),
                     "use --style=ge, or make the tensor an input");
}

Status CheckPython(const OperatorSpec& op) {
  if (IsUtf8(op.key().type) && std::ranges::all_of(op.attrs, IsUtf8, &Attr::model_name)) return {};
  return CannotServe(op, "its type or the name of an attribute is not UTF-8, as Python needs",
                     kUseGe);
}

Status CheckPythonStyle(const OperatorSpec& op) {
  if (!op.Claims(kInPlace)) return CheckPython(op);
  return CannotServe(op, "a Python operator gets copies of its inputs, so it cannot work in place",
                     "leave that claim out");
}

Status CheckExpansion(const OperatorSpec& op) {
  if (op.claims.empty()) return OkStatus();
  return CannotServe(op, "an expansion makes no claims: the compiler sees its built-in operators",
                     "leave --claim out");
}

Status CheckHorizon(const OperatorSpec& op) {
  RETURN_IF_ERROR(CheckSpellings(op, "horizon"));
  if (op.Claims(kChannelsLast)) {
    return CannotServe(op, "a layer declares no attributes, and channels_last is one", kUseGe);
  }
  const auto has_all = [&](auto& node) { return node.outputs.size() == op.outputs.size(); };
  if (op.HasVariadicOutput() || llvm::all_of(op.nodes, has_all)) return CheckPython(op);
  return CannotServe(
      op, "its nodes differ in their number of outputs, and no attribute tells it to a layer",
      "use --style=ge, or name all outputs in the model");
}

Status CheckDali(const OperatorSpec& op) {
  RETURN_IF_ERROR(CheckSpellings(op, "dali"));
  for (const MissingNode& node : op.nodes) {
    std::vector<Type> types = node.outputs;
    for (const MissingNode::Input& input : node.inputs) types.push_back(input.type);
    const Dim batch = node.inputs.empty() ? Dim(1) : node.inputs[0].type.shape[0];
    const auto lacks_it = [&](auto& t) {
      return t.shape.rank() == 0 || ProvablyDiffer(t.shape[0], batch);
    };
    if (llvm::none_of(types, lacks_it) && !op.HasGaps()) continue;
    return CannotServe(
        op, "DALI needs inputs without gaps, and the batch as the first axis of every tensor",
        kUseGe);
  }
  return OkStatus();
}

Status CheckItex(const OperatorSpec& op) {
  if (!op.HasGaps()) return CheckSpellings(op, "itex");
  return CannotServe(
      op, "a node leaves out an input but has a later one, which ITEX cannot express", kUseGe);
}

const Style kStyles[] = {
    {"ge", "GE custom operators", "{}::Execute{}", {"ge/kernel.cc", "proto.cc", "parser.cc"}},
    {"aicpu",
     "AI CPU kernels",
     "{}Kernel::Compute{}",
     {"aicpu/kernel.cc", "proto.cc", "parser.cc"}},
    {"horizon",
     "Horizon layers, each in C++ and in Python",
     "{}Layer::Forward{}",
     {"horizon/layer.cc"},
     CheckHorizon,
     /*has_python=*/true},
    {"dali", "DALI operators", "{}Op::RunImpl{}", {"dali/op.cc", "parser.cc"}, CheckDali},
    {"itex",
     "ITEX operators",
     "{}Op::Compute{}",
     {"itex/kernel.cc", "itex/definition.cc", "parser.cc"},
     CheckItex},
    {"python", "Python operators", "", {}, CheckPythonStyle, /*has_python=*/true},
    {"expansion",
     "expansions into built-in operators",
     "Expand",
     {"expansion/expansion.cc"},
     CheckExpansion},
};

// A node reaches a schema by itself if all the names are the model's. It never reaches a REG_OP so.
bool NeedsParser(const Style& style, const OperatorSpec& op) {
  return llvm::is_contained(style.sources, "proto.cc") || op.is_caffe() ||
         op.name != op.key().type || op.key().domain.starts_with(kOnnxDomain) ||
         llvm::any_of(op.attrs, [](const Attr& attr) { return attr.name != attr.model_name; });
}

// Lists each file in `package` too, under the library that it becomes part of.
void AddSources(const Style& style, const OperatorSpec& op, Facts facts, Facts& package,
                Files& files) {
  const std::string function =
      fmt::format(fmt::runtime(style.function), op.name, op.t_input ? "As" : "");
  for (const std::string_view source : style.sources) {
    if (source == "parser.cc" && !NeedsParser(style, op)) continue;
    const std::string name = fmt::format("{}_{}", op.stem, source.substr(source.find('/') + 1));
    facts.update(
        {{"file", name}, {"function", function}, {fmt::format("is_{}", style.name), true}});
    files.push_back(
        {name, Render(source, facts), source == style.sources[0] ? Lines{function} : Lines{}});
    const bool is_parser = source == "parser.cc" || style.name == "expansion";
    package[is_parser              ? "parsers"
            : source == "proto.cc" ? "prototypes"
                                   : "kernels"]
        .push_back({{"file", name}});
  }
}

}  // namespace

Result<const Style*> FindStyle(std::string_view name) {
  Lines names;
  for (const Style& style : kStyles) {
    if (names.emplace_back(style.name) == name) return &style;
  }
  return Invalid("there is no style {}", Quote(name))
      .At("--style")
      .Fix(Suggest(name, names, "styles"));
}

Result<std::vector<MissingNode>> ServedLayers(const Style& style, std::vector<MissingNode> layers) {
  const auto others = std::ranges::stable_partition(
      layers, [&](const MissingNode& layer) { return layer.is_custom_layer == style.has_python; });
  if (others.empty()) return layers;
  const std::string cause = fmt::format(
      fmt::runtime(style.has_python ? "layer {} is of the type {}, which needs a parser plugin"
                                    : "layer {} is a Custom layer, of the kind {}"),
      Quote(others[0].name), Quote(others[0].key.type));
  const std::string_view remedy =
      style.has_python ? kUseGe : "use --style=horizon or --style=python";
  if (others.begin() == layers.begin()) return Unsupported("{}", cause).Fix(remedy);
  Note(fmt::format("{}. It and its like need a second package: {}", cause, remedy));
  layers.erase(others.begin(), others.end());
  return layers;
}

Result<Files> PackageFiles(const Style& style, ArrayRef<OperatorSpec> ops) {
  const bool has_python = style.has_python;
  const bool is_expansion = style.name == "expansion";
  Facts package = {{fmt::format("is_{}", style.name), true},
                   {"description", style.description},
                   {"is_caffe", ops[0].is_caffe()},
                   {"has_python", has_python}};
  Files files;
  Lines methods;
  std::set<std::string> types;
  for (const OperatorSpec& op : ops) {
    if (style.check != nullptr) RETURN_IF_ERROR(style.check(op));
    if (has_python && !types.insert(op.key().type).second) {
      return CannotServe(
          op, "another domain has this type too, and a Python class serves all domains", kUseGe);
    }
    Facts facts = FactsOf(op);
    if (op.is_caffe()) facts["test_origin"] = CppLiteral("caffe::1::" + op.key().type);
    AddSources(style, op, facts, package, files);
    const std::string name =
        is_expansion ? (op.is_caffe() ? "caffe" : op.key().domain) + "::" + op.key().type
        : has_python ? op.key().type
                     : op.name;
    ASSIGN_OR_RETURN(facts["test_arguments"],
                     TestArguments(op, name, has_python || is_expansion, files));
    // Horizon's own kind of rule sees no attributes.
    if (style.name == "horizon" && !RuleNeedsNode(op)) {
      package["has_shape_functions"] = facts["has_shape_function"] = true;
    }
    for (const Attr& attr : op.attrs) {
      if (attr.kind == AttrKind::kTensor) package["has_tensor_attrs"] = true;
      if (attr.kind >= AttrKind::kListInt) package["has_list_attrs"] = true;
    }
    package["ops"].push_back(facts);
    methods.push_back(op.name + ".compute");
  }
  if (has_python) files.push_back({"operators.py", Render("operators.py", package), methods});
  for (const File& file : files) {
    for (const std::string& function : file.unwritten) {
      package["unwritten"].push_back({{"file", file.name}, {"function", function}});
    }
  }
  if (package.contains("parsers"))
    files.push_back({"attribute_copier.h", Render("attribute_copier.h", package)});
  if (!has_python && !is_expansion && llvm::any_of(ops, RuleNeedsMath)) {
    files.push_back({"shape_math.h", Render("shape_math.h", package)});
  }
  for (const char* name : {"test.sh", "CMakeLists.txt", "README.md"})
    files.push_back({name, Render(name, package)});
  return files;
}

}  // namespace openatc::scaffold
