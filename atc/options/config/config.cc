#include "atc/options/config/config.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "atc/options/config/input_recipe.h"
#include "atc/options/config/yaml.h"
#include "atc/options/flags.h"
#include "atc/options/values.h"
#include "base/suggest.h"

namespace openatc {
namespace {

namespace fs = std::filesystem;
using llvm::StringRef;

// Only headings: every key has one meaning, under any of them or at the top.
constexpr std::string_view kGroups[] = {"model_parameters", "input_parameters",
                                        "calibration_parameters", "compiler_parameters",
                                        "custom_op"};

// Horizon's keys that are flags by another name.
constexpr std::pair<std::string_view, std::string_view> kAliases[] = {
    {"onnx_model", "model"},
    {"prototxt", "model"},
    {"caffe_model", "weight"},
    {"output_nodes", "out_nodes"},
    {"output_model_file_prefix", "output"},
    {"cal_data_dir", "calibration_data"},
    {"calibration_type", "calibration_method"},
    {"max_percentile", "calibration_percentile"},
};

// They tune Horizon's chip, its compiler or its quantiser.
constexpr std::string_view kChipKeys[] = {
    "advice",         "balance_factor",  "cache_mode",
    "cache_path",     "compile_mode",    "core_num",
    "debug",          "debug_mode",      "enable_vpu",
    "extra_params",   "input_source",    "hbdk3_compatible_mode",
    "jobs",           "log_level",       "march",
    "max_l2m_size",   "max_time_per_fc", "optimization",
    "optimize_level", "per_channel",     "quant_config",
    "run_on_bpu",     "separate_name",
};

// They take nodes out of 8 bits, so here those stay in float.
constexpr std::string_view kFloatNodeKeys[] = {"run_on_cpu", "node_info", "set_node_data_type"};

// Keys of which one value alone is available, since the others would change inputs or outputs.
struct LimitedKey {
  std::string_view key;
  std::string_view value;
  std::string_view remedy;
};
constexpr LimitedKey kLimitedKeys[] = {
    {"custom_op_method", "register", "use register"},
    {"cal_data_type", "float32", "save the samples as float32 or as .npy files, and say float32"},
    {"layer_out_dump", "false", "list the tensors that you want in out_nodes"},
    {"preprocess_on", "false", "resize the images yourself, and save them as .npy files"},
    {"separate_batch", "false", "feed the batch as one tensor"},
};

constexpr std::string_view kRemovalKeys[] = {"remove_node_type", "remove_node_name"};

constexpr std::string_view kOperatorFolderKey = "custom_op_dir";

Status UnknownKey(const ConfigEntry& entry) {
  std::vector<std::string> known = {std::string(kOperatorFolderKey)};
  for (const auto& [key, flag] : kAliases) known.emplace_back(key);
  for (const LimitedKey& limited : kLimitedKeys) known.emplace_back(limited.key);
  for (const auto keys : {ArrayRef(kGroups), InputRecipeKeys(), ArrayRef(kChipKeys),
                          ArrayRef(kFloatNodeKeys), ArrayRef(kRemovalKeys)}) {
    known.insert(known.end(), keys.begin(), keys.end());
  }
  for (const Flag& flag : AllFlags()) known.emplace_back(flag.name);
  const std::optional<std::string> closest = NearestName(entry.key, known);
  if (closest == entry.key) {
    return Invalid("this group is inside another").At(entry.place).Fix("remove its indentation");
  }
  return Invalid("there is no key \"{}\"", entry.key)
      .At(entry.place)
      .Fix(closest ? fmt::format("did you mean {}?", *closest)
                   : "use a flag of atc --help without its dashes, or a key from docs/config.md");
}

Status CheckLimit(const LimitedKey& limited, const ConfigEntry& entry) {
  const std::string text = llvm::join(entry.items, ";");
  const Result<bool> truth = ParseTruth(text);
  const std::string word = truth.ok() ? fmt::format("{}", *truth) : StringRef(text).lower();
  if (word.empty() || word == limited.value) return OkStatus();
  return Unsupported("the value \"{}\" is not available", text).At(entry.place).Fix(limited.remedy);
}

class ConfigFile {
 public:
  ConfigFile(const std::set<std::string>& given, CompileOptions& options)
      : given_(given), options_(options), folder_(fs::path(options.config).parent_path()) {}

  Status Apply() {
    ASSIGN_OR_RETURN(const std::vector<ConfigEntry> entries,
                     ReadYamlEntries(options_.config, kGroups));
    for (const ConfigEntry& entry : entries) RETURN_IF_ERROR(Sort(entry));
    ASSIGN_OR_RETURN(options_.input_recipes, ReadInputRecipes(recipe_entries_));
    TranslateHorizonKeys();
    for (const Flag& flag : AllFlags()) {
      const auto found = by_flag_.find(flag.name);
      if (found == by_flag_.end() || given_.contains(flag.name)) continue;
      const ConfigEntry& entry = found->second;
      const Result<std::string> text = flag.Join(entry.items);
      RETURN_IF_ERROR(text.status().At(entry.place));
      const std::vector<std::string> items = flag.Split(*text, FolderOf(entry));
      RETURN_IF_ERROR(flag.Set(options_, items).At(entry.place));
      options_.config_values.push_back({flag.name, items, entry.place});
    }
    return OkStatus();
  }

 private:
  Status Sort(ConfigEntry entry) {
    // What Python writes for no value.
    if (entry.items.size() == 1 && entry.items[0] == "None") entry.items.clear();
    const bool is_set = !entry.items.empty();
    const auto* limited = std::ranges::find(kLimitedKeys, entry.key, &LimitedKey::key);
    if (limited != std::end(kLimitedKeys)) return CheckLimit(*limited, entry);
    // Horizon's input_shape has no names in it, and the flag has.
    const bool is_shape_flag =
        entry.key == "input_shape" && is_set && StringRef(entry.items[0]).contains(':');
    if (llvm::is_contained(InputRecipeKeys(), entry.key) && !is_shape_flag) {
      if (is_set) recipe_entries_.push_back(std::move(entry));
    } else if (llvm::is_contained(kChipKeys, entry.key)) {
      if (is_set) Ignore(entry);
    } else if (llvm::is_contained(kFloatNodeKeys, entry.key)) {
      AddFloatNodes(entry);
    } else if (llvm::is_contained(kRemovalKeys, entry.key)) {
      for (const std::string& word : SplitList(llvm::join(entry.items, ";"), ";")) {
        options_.end_removals.push_back(
            {StringRef(word).trim().str(), entry.key == "remove_node_type", entry.place});
      }
    } else if (entry.key == kOperatorFolderKey) {
      if (is_set) operator_folder_ = entry.items[0];
    } else {
      return AddFlag(entry);
    }
    return OkStatus();
  }

  void Ignore(const ConfigEntry& entry) {
    const std::string text = llvm::join(entry.items, ";");
    if (entry.key == "optimization" && StringRef(text).contains("set_all_nodes_int16")) {
      stays_in_float_ = true;
    } else {
      options_.ignored_flags.push_back(entry.key);
    }
    const bool asks_for_16_bits = StringRef(text).contains("int16");
    if (entry.key == "quant_config" || (entry.key == "optimization" && asks_for_16_bits)) {
      options_.unread_precision_settings.push_back(entry.place);
    }
  }

  // run_on_cpu lists names. The others list "NAME:SETTINGS".
  void AddFloatNodes(const ConfigEntry& entry) {
    for (const std::string& item : SplitList(llvm::join(entry.items, ";"), ";")) {
      const StringRef name =
          entry.key == "run_on_cpu" ? StringRef(item) : StringRef(item).rsplit(':').first;
      options_.float_nodes.push_back({name.trim().str(), entry.place});
    }
  }

  Status AddFlag(const ConfigEntry& entry) {
    std::string_view name = entry.key;
    for (const auto& [key, flag] : kAliases) name = key == entry.key ? flag : name;
    const Result<const Flag*> flag = FindFlag(name);
    if (!flag.ok()) return UnknownKey(entry);
    if (name == "config") {
      return Invalid("one file cannot include another").At(entry.place).Fix("copy its keys here");
    }
    if (entry.items.empty()) return OkStatus();
    const auto [first, is_new] = by_flag_.emplace((*flag)->name, entry);
    if (is_new) return OkStatus();
    return Invalid("{} is given too", first->second.key).At(entry.place).Fix("keep one of the two");
  }

  ConfigEntry* WrittenAs(std::string_view key) {
    for (auto& [flag, entry] : by_flag_) {
      if (entry.key == key && !given_.contains(flag)) return &entry;
    }
    return nullptr;
  }

  void Drop(std::string_view key) {
    std::erase_if(by_flag_, [&](const auto& given) { return given.second.key == key; });
  }

  void Imply(const std::string& flag, const std::string& value, const ConfigEntry& cause) {
    by_flag_.emplace(flag, ConfigEntry{.key = flag, .items = {value}, .place = cause.place});
  }

  void TranslateHorizonKeys() {
    if (const ConfigEntry* model = WrittenAs("prototxt")) Imply("framework", "0", *model);
    if (const ConfigEntry* model = WrittenAs("onnx_model")) Imply("framework", "5", *model);
    if (ConfigEntry* nodes = WrittenAs("output_nodes")) {
      nodes->items = SplitList(llvm::join(nodes->items, ";"), ";");
      for (std::string& node : nodes->items) node += ":0";
    }
    const auto model = by_flag_.find("model");
    if (model != by_flag_.end() && model->second.key != "model" && !by_flag_.contains("output")) {
      by_flag_["output"] = {"output_model_file_prefix", {"model"}, false, model->second.place};
    }
    if (const ConfigEntry* prefix = WrittenAs("output_model_file_prefix")) {
      Imply("working_dir", "model_output", *prefix);
    }
    TranslateCalibration();
  }

  // Horizon's toolchain quantises whatever it has samples for.
  void TranslateCalibration() {
    ConfigEntry* type = WrittenAs("calibration_type");
    const std::string method = type == nullptr ? "" : type->items[0];
    if (ConfigEntry* share = WrittenAs("max_percentile")) {
      // Only the method "max" heeds it.
      if (double number = 0; method != "max") {
        options_.ignored_flags.push_back(share->key);
        by_flag_.erase("calibration_percentile");
      } else if (llvm::to_float(share->items[0], number)) {
        share->items = {fmt::format("{:.10g}", 100 * number)};
        type->items = {"percentile"};
      }
    }
    if (method == "skip" || stays_in_float_) {
      for (const char* key : {"cal_data_dir", "calibration_type", "max_percentile"}) Drop(key);
    }
    if (method == "default" || method == "mix") Drop("calibration_type");
    if (const ConfigEntry* data = WrittenAs("cal_data_dir")) Imply("precision", "int8", *data);
  }

  fs::path FolderOf(const ConfigEntry& entry) const {
    if (entry.key == "op_register_files") return folder_ / operator_folder_;
    if (entry.key != "output_model_file_prefix") return folder_;
    return given_.contains("working_dir") ? fs::path(options_.working_dir)
                                          : folder_ / by_flag_.at("working_dir").items[0];
  }

  const std::set<std::string>& given_;
  CompileOptions& options_;
  const fs::path folder_;
  std::string operator_folder_;
  bool stays_in_float_ = false;  // since the file asks for 16 bits in every node
  std::vector<ConfigEntry> recipe_entries_;
  std::map<std::string, ConfigEntry> by_flag_;
};

// Whether the failure's place names the flag, or a file of its value that cannot be opened.
bool IsAbout(const Status& status, const CompileOptions::ConfigValue& given) {
  const std::string places = fmt::format(": {}: ", status.place());
  const auto names = [&](StringRef place) {
    return StringRef(places).contains(": " + place.str() + ": ");
  };
  const bool is_about_file = status.code() == Code::kNotFound || status.code() == Code::kIo;
  return names("--" + given.flag) || (is_about_file && llvm::any_of(given.items, names));
}

}  // namespace

Status ApplyConfigFile(const std::set<std::string>& given, CompileOptions& options) {
  return ConfigFile(given, options).Apply();
}

Status WithConfigPlace(const Status& status, const CompileOptions& options) {
  for (const CompileOptions::ConfigValue& given : options.config_values) {
    if (!status.ok() && IsAbout(status, given)) return status.At(given.place);
  }
  return status;
}

}  // namespace openatc
