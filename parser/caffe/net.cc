#include "parser/caffe/net.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>

#include <algorithm>
#include <set>
#include <utility>

#include "base/quote.h"
#include "plugin/origin.h"

namespace openatc::caffe {
namespace {

constexpr std::string_view kPhases[] = {"TRAIN", "TEST"};
constexpr std::string_view kShareModes[] = {"STRICT", "PERMISSIVE"};
constexpr size_t kOldInputRank = 4;

// INNER_PRODUCT is InnerProduct, and RELU is ReLU.
std::string NewSpelling(const std::string& old_type) {
  const auto bare = [](std::string type) {
    std::erase(type, '_');
    return llvm::StringRef(type).lower();
  };
  for (const OriginMapping* mapping : ListOrigins(Framework::kCaffe)) {
    if (bare(mapping->key.type) == bare(old_type)) return mapping->key.type;
  }
  return old_type;
}

bool IsKnownType(const std::string& type) {
  return FindOrigin({.framework = Framework::kCaffe, .type = type}) != nullptr;
}

// A Python layer goes by its class, if that is known and no plugin takes all Python layers.
std::string TypeOfPythonLayer(const Message& layer) {
  if (IsKnownType("Python")) return "Python";
  const Message param = layer.Child("python_param");
  const std::string type = param.String("module", "") + "." + param.String("layer", "");
  return IsKnownType(type) ? type : "Python";
}

std::string AliasOf(const LayerSpec& layer, size_t top) {
  return fmt::format("{}:{}", layer.name, top);
}

std::string AliasOf(const Net& net, int blob) {
  for (const LayerSpec& layer : net.layers) {
    const auto top = llvm::find(layer.tops, blob);
    if (top != layer.tops.end()) return AliasOf(layer, top - layer.tops.begin());
  }
  return "";
}

class NetReader {
 public:
  explicit NetReader(Net& net) : net_(net), root_(net.text.get(), findings_) {}

  Status Read() {
    if (root_.Has("net") || root_.Has("train_net") || root_.Has("base_lr")) {
      return Invalid("this describes a solver, not a network")
          .At(net_.path)
          .Fix("pass the network's own file, often called deploy.prototxt");
    }
    root_.Knowing(
        "name input input_shape input_dim force_backward state debug_info layer layers "
        "default_forward_type default_backward_type default_forward_math default_backward_math "
        "global_grad_scale global_grad_scale_adaptive default_conv_algos_override "
        "default_cudnn_math_override reduce_buckets eltwise_mem_sharing");
    net_.name = root_.String("name", "");
    const Message state = root_.Child("state").Knowing("phase level stage");
    level_ = state.Int("level", 0);
    stages_ = state.Strings("stage");
    ReadOldInputs();
    if (root_.Has("layer") && root_.Has("layers")) {
      Fail(root_, "layers", Invalid("the file has both `layer` and the older `layers`"),
           "write all layers in one format");
    }
    const std::vector<Message> layers = root_.Children(root_.Has("layers") ? "layers" : "layer");
    RETURN_IF_ERROR(findings_.failure.At(net_.Place(findings_.line)));
    for (const Message& layer : layers) {
      LayerSpec spec{.text = layer.field()};
      ReadLayer(layer, spec);
      RETURN_IF_ERROR(findings_.failure.At(net_.Place(spec, findings_.line)));
    }
    net_.unknown_fields = findings_.unknown;
    return FindOutputs();
  }

 private:
  static void Fail(const Message& message, std::string_view field, const Status& cause,
                   std::string_view remedy) {
    (void)message.Fail(field, cause.Fix(remedy));
  }

  void ReadOldInputs() {
    const Dims flat = root_.Ints("input_dim");
    const size_t count = root_.All("input").size();
    if (!flat.empty() && (flat.size() != kOldInputRank * count || root_.Has("input_shape"))) {
      return Fail(root_, "input_dim",
                  Invalid("{} input_dim do not suit {} inputs", flat.size(), count),
                  "give each input four of them, or else an input_shape");
    }
    std::vector<Dims> shapes;
    for (size_t i = 0; i < flat.size(); i += kOldInputRank) {
      shapes.emplace_back(flat.begin() + i, flat.begin() + i + kOldInputRank);
    }
    for (const Message& shape : root_.Children("input_shape")) shapes.push_back(DimsOf(shape));
    AddInputs(root_, "input", shapes);
  }

  static Dims DimsOf(const Message& shape) { return shape.Knowing("dim").Ints("dim"); }

  void AddInputs(const Message& owner, std::string_view field, ArrayRef<Dims> shapes) {
    const std::vector<std::string> names = owner.Strings(field);
    if (shapes.size() > 1 && shapes.size() != names.size()) {
      return Fail(owner, field, Invalid("{} inputs have {} shapes", names.size(), shapes.size()),
                  "give one shape for each, or one for all");
    }
    for (size_t i = 0; i < names.size(); ++i) {
      Shape shape = shapes.empty() ? Shape::Unranked() : Shape();
      for (const int64_t size : shapes.empty() ? Dims() : shapes[i % shapes.size()]) {
        if (size < -1) Fail(owner, field, Invalid("a dim is {}", size), "give a size, or -1");
        shape.push_back(size == -1 ? Dim::Unknown() : size);
      }
      net_.inputs.push_back(
          {AddBlob(owner, field, names[i], /*replaces=*/false), shape, owner.All(field)[i]->line});
    }
  }

  int AddBlob(const Message& owner, std::string_view field, const std::string& name,
              bool replaces) {
    if (!replaces && current_.count(name) != 0) {
      Fail(owner, field, Invalid("the blob {} is made twice", Quote(name)),
           "give it another name here; only a layer's own bottom may be its top");
    }
    net_.blobs.push_back(name);
    return current_[name] = static_cast<int>(net_.blobs.size()) - 1;
  }

  bool Meets(const Message& rule) const {
    rule.Knowing("phase min_level max_level stage not_stage");
    const auto is_on = [&](const std::string& stage) { return llvm::is_contained(stages_, stage); };
    return rule.Enum("phase", kPhases, 1) == 1 && rule.Int("min_level", level_) <= level_ &&
           rule.Int("max_level", level_) >= level_ && llvm::all_of(rule.Strings("stage"), is_on) &&
           llvm::none_of(rule.Strings("not_stage"), is_on);
  }

  bool IsIncluded(const Message& layer) const {
    const auto meets = [&](const Message& rule) { return Meets(rule); };
    if (!layer.Has("include")) return llvm::none_of(layer.Children("exclude"), meets);
    if (layer.Has("exclude")) {
      Fail(layer, "exclude", Invalid("it has both include and exclude rules"), "keep one kind");
    }
    return llvm::any_of(layer.Children("include"), meets);
  }

  void ReadLayer(const Message& layer, LayerSpec& spec) {
    if (layer.Has("layer")) {
      return Fail(layer, "layer", Unsupported("a layer inside `layers` is the format of 2013"),
                  "convert the file with Caffe's upgrade_net_proto_text");
    }
    const bool is_old = layer.field()->name == "layers";
    const bool has_old_type = is_old && layer.Has("type");
    spec.name = layer.String("name", "");
    // For a misspelling only: which parameters the layer has is for its importer to say.
    const size_t num_unknown = findings_.unknown.size();
    layer.Knowing(kLayerFields);
    findings_.unknown.resize(num_unknown);
    spec.type = has_old_type ? NewSpelling(layer.All("type")[0]->text) : layer.String("type");
    if (!IsIncluded(layer)) return;
    if (spec.type == "Python") spec.type = TypeOfPythonLayer(layer);
    if (spec.type == "Input") return ReadInputLayer(layer);
    RefuseDataLayer(layer, spec.type);
    Connect(layer, spec);
    if (is_old) {
      const std::vector<const Field*> modes = layer.All("blob_share_mode");
      for (const std::string& name : layer.Strings("param")) {
        const size_t i = spec.params.size();
        spec.params.push_back({name, i < modes.size() && modes[i]->text == kShareModes[1]});
      }
    } else {
      for (const Message& param : layer.Children("param")) {
        param.Knowing("name share_mode lr_mult decay_mult");
        spec.params.push_back(
            {param.String("name", ""), param.Enum("share_mode", kShareModes, 0) == 1});
      }
    }
    net_.layers.push_back(spec);
  }

  void ReadInputLayer(const Message& layer) {
    layer.Knowing(fmt::format("{} input_param", kLayerFields));
    std::vector<Dims> shapes;
    for (const Message& shape : layer.Child("input_param").Knowing("shape").Children("shape")) {
      shapes.push_back(DimsOf(shape));
    }
    AddInputs(layer, "top", shapes);
  }

  static void RefuseDataLayer(const Message& layer, const std::string& type) {
    if (layer.Has("bottom") || !llvm::StringRef(type).endswith_insensitive("data") ||
        IsKnownType(type)) {
      return;
    }
    Fail(layer, "type", Unsupported("this layer reads training data"),
         "use the network's deploy.prototxt, or put an Input layer in its place");
  }

  void Connect(const Message& layer, LayerSpec& spec) {
    const std::vector<std::string> bottoms = layer.Strings("bottom");
    for (const std::string& name : bottoms) {
      if (current_.count(name) == 0) {
        return Fail(layer, "bottom", Invalid("no earlier layer has the top {}", Quote(name)),
                    "correct the name, or move this layer after the one that makes it");
      }
      spec.bottoms.push_back(current_[name]);
    }
    for (const std::string& name : layer.Strings("top")) {
      spec.tops.push_back(AddBlob(layer, "top", name, llvm::is_contained(bottoms, name)));
    }
    if (spec.name.empty() && !spec.tops.empty()) spec.name = net_.blobs[spec.tops[0]];
  }

  Status FindOutputs() {
    if (net_.layers.empty()) {
      return Invalid("the network has no layers in the TEST phase")
          .At(net_.path)
          .Fix("pass the .prototxt file that lists them");
    }
    std::set<int> read;
    for (const LayerSpec& layer : net_.layers)
      read.insert(layer.bottoms.begin(), layer.bottoms.end());
    for (const LayerSpec& layer : net_.layers) {
      for (size_t i = 0; i < layer.tops.size(); ++i) {
        const int top = layer.tops[i];
        if (!read.contains(top)) net_.outputs.push_back({top, net_.blobs[top], AliasOf(layer, i)});
      }
    }
    return OkStatus();
  }

  Net& net_;
  Findings findings_;
  const Message root_;
  int64_t level_ = 0;
  std::vector<std::string> stages_;
  llvm::StringMap<int> current_;  // the latest blob of each name
};

Result<int> FindBlob(const Net& net, const std::string& name) {
  const auto latest = [&](llvm::StringRef blob) {
    return static_cast<int>(net.blobs.rend() -
                            std::find(net.blobs.rbegin(), net.blobs.rend(), blob)) -
           1;
  };
  if (latest(name) >= 0) return latest(name);
  for (const LayerSpec& layer : net.layers) {
    for (size_t i = 0; i < layer.tops.size(); ++i) {
      if (name == layer.name || name == AliasOf(layer, i)) return layer.tops[i];
    }
  }
  if (llvm::StringRef blob = name; blob.consume_back(":0") && latest(blob) >= 0)
    return latest(blob);
  return Invalid("no top of a layer is called {}", Quote(name))
      .Fix("give the name of a blob, or layer:index with the tops counted from 0");
}

}  // namespace

std::string Net::Place(int line) const { return fmt::format("{}:{}", path, line); }

std::string Net::Place(const LayerSpec& layer, int line) const {
  return fmt::format("{}: layer {}{}", Place(line), Quote(layer.name),
                     layer.type.empty() ? "" : fmt::format(" ({})", layer.type));
}

Result<Net> ReadNet(std::string_view text, const std::string& path) {
  ASSIGN_OR_RETURN(Field root, ParsePrototxt(text, path));
  Net net{.path = path, .text = std::make_unique<const Field>(std::move(root))};
  RETURN_IF_ERROR(NetReader(net).Read());
  return net;
}

Status ChooseOutputs(ArrayRef<std::string> names, Net& net) {
  net.outputs.clear();
  std::set<int> needed;
  for (const std::string& name : names) {
    ASSIGN_OR_RETURN(const int blob, FindBlob(net, name));
    const std::string alias = AliasOf(net, blob);
    const bool is_taken = llvm::any_of(net.outputs, [&](const Net::Output& other) {
      return other.blob != blob && other.name == net.blobs[blob];
    });
    net.outputs.push_back({blob, is_taken ? alias : net.blobs[blob], alias});
    needed.insert(blob);
  }
  const auto is_needed = [&](const LayerSpec& layer) {
    return llvm::any_of(layer.tops, [&](int top) { return needed.contains(top); });
  };
  for (const LayerSpec& layer : llvm::reverse(net.layers)) {
    if (is_needed(layer)) needed.insert(layer.bottoms.begin(), layer.bottoms.end());
  }
  std::erase_if(net.layers, std::not_fn(is_needed));
  return OkStatus();
}

Status RefuseUnknownFields(const Net& net, std::vector<const Field*> fields) {
  if (fields.empty()) return OkStatus();
  std::ranges::stable_sort(fields, {}, &Field::line);
  std::set<std::string> seen;
  std::vector<std::string> firsts;
  for (const Field* field : fields) {
    if (!seen.insert(field->name).second) continue;
    firsts.push_back(fmt::format("{} (first on line {})", field->name, field->line));
  }
  return Unsupported("unknown fields, with which a fork of Caffe may compute other results: {}",
                     llvm::join(firsts, ", "))
      .At(net.Place(fields[0]->line))
      .Fix(
          "delete those that do not change inference; for any other, give the layer's type a "
          "parser plugin");
}

}  // namespace openatc::caffe
