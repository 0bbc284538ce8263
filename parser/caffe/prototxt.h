// Protobuf's text format, read without a schema: every fork of Caffe has layers and fields of its
// own, and plugins need those.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "graph/shapes/shape.h"

namespace openatc::caffe {

// A list is a field for each of its items.
struct Field {
  enum class Kind : uint8_t { kMessage, kString, kWord, kInteger, kFloat };

  bool is_number() const { return kind == Kind::kInteger || kind == Kind::kFloat; }
  std::optional<bool> AsTruthWord() const;

  std::string name;
  int line = 0;
  Kind kind = Kind::kMessage;
  std::string text;
  int64_t integer = 0;
  double number = 0;
  std::vector<Field> fields;  // of a message
};

// The whole text as one message. Errors have `path` and the line as their place.
Result<Field> ParsePrototxt(std::string_view text, const std::string& path);

// What reading the fields of one layer has found.
struct Findings {
  Status failure;  // the first
  int line = 0;    // of the failure
  std::vector<const Field*> unknown;
};

// Typed access to a message, which may be absent. A mistake goes to the findings and gives the
// fallback, so that a reader checks once, at its end.
class Message {
 public:
  Message(const Field* message, Findings& findings) : message_(message), findings_(&findings) {}

  const Field* field() const { return message_; }
  // `known` has the names of all fields, with spaces between. Another name that is nearly one of
  // them is a mistake, and the rest go to the findings as unknown.
  const Message& Knowing(std::string_view known) const;

  bool Has(std::string_view name) const { return !All(name).empty(); }
  std::vector<const Field*> All(std::string_view name) const;

  // Without a fallback the field is required. Integers have 32 bits, as in Caffe.
  int64_t Int(std::string_view name, std::optional<int64_t> fallback = std::nullopt) const;
  int64_t Positive(std::string_view name, std::optional<int64_t> fallback = std::nullopt) const;
  double Float(std::string_view name, std::optional<double> fallback = std::nullopt) const;
  bool Bool(std::string_view name, bool fallback) const;
  std::string String(std::string_view name, const char* fallback = nullptr) const;
  // The index among `values`, whose numbers count from `first_number`.
  int Enum(std::string_view name, ArrayRef<std::string_view> values, int fallback,
           int first_number = 0) const;
  Message Child(std::string_view name) const;

  Dims Ints(std::string_view name) const;
  std::vector<float> Floats(std::string_view name) const;
  std::vector<std::string> Strings(std::string_view name) const;
  std::vector<Message> Children(std::string_view name) const;

  // Records the failure at the line of that field, or else of this message, and returns it.
  Status Fail(std::string_view name, const Status& failure) const;

 private:
  void FailAt(const Field* field, const Status& failure) const;
  const Field* One(std::string_view name, bool is_required) const;
  bool Expect(const Field& field, bool is_right, std::string_view what) const;
  bool ExpectInt(const Field& field) const;

  const Field* message_;
  Findings* findings_;
};

}  // namespace openatc::caffe
