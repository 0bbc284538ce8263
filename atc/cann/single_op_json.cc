#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringRef.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "atc/cann/single_op.h"
#include "atc/options/values.h"
#include "base/quote.h"
#include "base/suggest.h"
#include "base/text_file.h"

namespace openatc {
namespace {

using Json = nlohmann::json;

Result<ge::DataType> TypeNamed(const std::string& name) {
  constexpr std::pair<std::string_view, ge::DataType> kTypes[] = {
      {"bool", ge::DT_BOOL},       {"int8", ge::DT_INT8},     {"uint8", ge::DT_UINT8},
      {"int16", ge::DT_INT16},     {"uint16", ge::DT_UINT16}, {"int32", ge::DT_INT32},
      {"uint32", ge::DT_UINT32},   {"int64", ge::DT_INT64},   {"uint64", ge::DT_UINT64},
      {"float16", ge::DT_FLOAT16}, {"float", ge::DT_FLOAT},   {"float32", ge::DT_FLOAT},
      {"double", ge::DT_DOUBLE},   {"bfloat16", ge::DT_BF16}, {"undefined", ge::DT_UNDEFINED}};
  std::string word = llvm::StringRef(name).lower();
  if (word.starts_with("dt_")) word.erase(0, 3);
  for (const auto& [known, type] : kTypes) {
    if (word == known) return type;
  }
  return Invalid("\"{}\" is not an element type", name)
      .Fix("use bool, int8 to int64, uint8 to uint64, float16, float or double");
}

// The library would turn 1.5 into 1 without a word.
Result<std::vector<int64_t>> ReadInts(const Json& list) {
  std::vector<int64_t> ints;
  for (const Json& item : list) {
    if (!item.is_number_integer()) {
      return Invalid("{} is not an integer", item.dump()).Fix("write a whole number");
    }
    ints.push_back(item.get<int64_t>());
  }
  return ints;
}

// A misspelt key would leave its default in force.
Status CheckKeys(const Json& object, const std::vector<std::string>& known) {
  for (const auto& item : object.items()) {
    if (!object.is_object() || llvm::is_contained(known, item.key())) continue;
    return Invalid("it has the unknown key {}", Quote(item.key()))
        .Fix(Suggest(item.key(), known, "keys"));
  }
  return OkStatus();
}

template <typename T>
Result<std::vector<uint8_t>> BytesAs(const Json& list) {
  if constexpr (std::is_integral_v<T>) {
    ASSIGN_OR_RETURN(const std::vector<int64_t> ints, ReadInts(list));
    if (!llvm::all_of(ints, [](int64_t item) { return std::in_range<T>(item); })) {
      return Invalid("const_value {} does not fit its type", list.dump()).Fix("use a wider type");
    }
  }
  const auto items = list.get<std::vector<T>>();
  const auto* bytes = reinterpret_cast<const uint8_t*>(items.data());
  return std::vector<uint8_t>(bytes, bytes + items.size() * sizeof(T));
}

Result<std::vector<uint8_t>> ReadConstant(const Json& list, ge::DataType type) {
  if (type == ge::DT_INT32) return BytesAs<int32_t>(list);
  if (type == ge::DT_INT64) return BytesAs<int64_t>(list);
  if (type == ge::DT_FLOAT) return BytesAs<float>(list);
  return Unsupported("const_value is only for int32, int64 and float")
      .Fix("pass the value as an ordinary input");
}

// `dynamic_key` is "dynamic_input" or "dynamic_output".
Result<SingleOpRequest::Port> ReadPort(const Json& json, const char* dynamic_key) {
  RETURN_IF_ERROR(CheckKeys(json, {"name", dynamic_key, "type", "format", "origin_format", "shape",
                                   "origin_shape", "shape_range", "is_const", "const_value"}));
  SingleOpRequest::Port port{.name = json.value("name", ""),
                             .dynamic_port = json.value(dynamic_key, "")};
  ASSIGN_OR_RETURN(port.type, TypeNamed(json.at("type").get<std::string>()));
  if (port.is_absent()) {
    port.format = ge::FORMAT_RESERVED;
    return port;
  }
  if (json.contains("const_value") && json.value("is_const", true)) {
    ASSIGN_OR_RETURN(port.constant, ReadConstant(json.at("const_value"), port.type));
  }
  ASSIGN_OR_RETURN(const int format, ParseFormat(json.value("format", "ND")));
  port.format = static_cast<ge::Format>(format);
  ASSIGN_OR_RETURN(port.dims, ReadInts(json.at("shape")));
  ASSIGN_OR_RETURN(const int origin,
                   ParseFormat(json.value("origin_format", json.value("format", "ND"))));
  const bool is_relaid = origin != format && origin != ge::FORMAT_ND && format != ge::FORMAT_ND;
  if (is_relaid || json.value("origin_shape", json.at("shape")) != json.at("shape")) {
    return Unsupported(
               "origin_format or origin_shape differs from the tensor's own, and no data is moved")
        .Fix("describe and pass the tensor in its original layout");
  }
  for (const Json& range : json.value("shape_range", Json::array())) {
    ASSIGN_OR_RETURN(port.ranges.emplace_back(), ReadInts(range));
  }
  return port;
}

Status ReadAttrValue(const Json& value, SingleOp::Attr& attr) {
  llvm::StringRef type = attr.type;
  const bool is_list = type.consume_front("list_");
  if (is_list != value.is_array()) {
    return Invalid("{} is no {}", value.dump(), attr.type).Fix("correct the type or the value");
  }
  const Json items = is_list ? value : Json::array({value});
  if (type == "int") {
    ASSIGN_OR_RETURN(attr.ints, ReadInts(items));
  } else if (type == "float") {
    items.get_to(attr.floats);
  } else if (type == "string") {
    items.get_to(attr.strings);
  } else if (type == "bool") {
    for (const Json& item : items) attr.ints.push_back(item.get<bool>() ? 1 : 0);
  } else if (type == "data_type") {
    for (const Json& item : items) {
      ASSIGN_OR_RETURN(attr.ints.emplace_back(), TypeNamed(item.get<std::string>()));
    }
  } else if (type == "list_int") {
    for (const Json& item : items) {
      ASSIGN_OR_RETURN(const std::vector<int64_t> row, ReadInts(item));
      attr.ints.push_back(static_cast<int64_t>(row.size()));
      llvm::append_range(attr.ints, row);
    }
  } else {
    return Invalid("\"{}\" is not a type of attribute", attr.type)
        .Fix("use bool, int, float, string, data_type, their list_ forms, or list_list_int");
  }
  return OkStatus();
}

Status Malformed(const Json::exception& error) {
  // Drops the library's own label.
  return Invalid("{}", llvm::StringRef(error.what()).split("] ").second.str())
      .Fix("write a list of objects with op, input_desc, output_desc and, if needed, attr");
}

Result<SingleOpRequest> ReadRequest(const Json& json) try {
  RETURN_IF_ERROR(
      CheckKeys(json, {"op", "name", "compile_flag", "input_desc", "output_desc", "attr"}));
  SingleOpRequest request;
  json.at("op").get_to(request.record.type);
  for (const Json& port : json.value("input_desc", Json::array())) {
    ASSIGN_OR_RETURN(request.inputs.emplace_back(), ReadPort(port, "dynamic_input"));
  }
  for (const Json& port : json.at("output_desc")) {
    ASSIGN_OR_RETURN(request.outputs.emplace_back(), ReadPort(port, "dynamic_output"));
  }
  for (const Json& entry : json.value("attr", Json::array())) {
    SingleOp::Attr& attr = request.record.attrs.emplace_back();
    entry.at("name").get_to(attr.name);
    entry.at("type").get_to(attr.type);
    RETURN_IF_ERROR(
        ReadAttrValue(entry.at("value"), attr).At(fmt::format("attribute \"{}\"", attr.name)));
  }
  return request;
} catch (const Json::exception& error) {
  return Malformed(error);
}

// Sees each part as it is parsed, for what the library would accept without a word.
class ParseCheck {
 public:
  bool operator()(int depth, Json::parse_event_t event, const Json& part) {
    // Copying and printing recurse, so a file must not nest without limit.
    constexpr int kMaxDepth = 16;
    if (depth > kMaxDepth) {
      status_ = Invalid("it is not a list of operators").Fix("nest it less deeply");
    } else if (event == Json::parse_event_t::object_start) {
      keys_[depth + 1].clear();
    } else if (event == Json::parse_event_t::key &&
               !keys_[depth].insert(part.get<std::string>()).second) {
      status_ = Invalid("an object has the key {} twice", part.dump()).Fix("keep one");
    } else if (part.is_string() && llvm::is_contained(part.get<std::string>(), '\0')) {
      status_ = Invalid("{} has a NUL character", part.dump()).Fix("remove it");
    } else if ((part.is_number_unsigned() && part.get<uint64_t>() > INT64_MAX) ||
               (part.is_number_float() && std::isinf(part.get<float>()))) {
      status_ = Invalid("{} is too large", part.dump()).Fix("write what int64 or float32 can hold");
    }
    return status_.ok();
  }

  const Status& status() const { return status_; }

 private:
  std::map<int, std::set<std::string>> keys_;  // of the open object at each depth
  Status status_;
};

Result<Json> Parse(const std::string& text) try {
  ParseCheck check;
  Json json = Json::parse(text, std::ref(check), true, /*ignore_comments=*/true);
  RETURN_IF_ERROR(check.status());
  if (json.is_array() && !json.empty()) return json;
  return Invalid("it is not a list of operators").Fix("write [{\"op\": \"Add\", ...}]");
} catch (const Json::parse_error& error) {
  const size_t breaks = llvm::StringRef(text).take_front(error.byte - 1).count('\n');
  return MentionNonAscii(Malformed(error), text, static_cast<int>(breaks + 1));
} catch (const Json::exception& error) {
  return Malformed(error);
}

}  // namespace

Result<std::vector<SingleOpRequest>> ReadSingleOpFile(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadPlainText(path));
  const Result<Json> list = Parse(text);
  RETURN_IF_ERROR(list.status().At(path));
  std::vector<SingleOpRequest> requests;
  for (const Json& entry : *list) {
    const Result<SingleOpRequest> request = ReadRequest(entry);
    RETURN_IF_ERROR(request.status().At(fmt::format("operator {}", requests.size())).At(path));
    requests.push_back(*request);
  }
  return requests;
}

}  // namespace openatc
