// The words, numbers and strings of a prototxt file, which Python's literals spell alike.
#pragma once

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <string>
#include <string_view>

#include "base/status.h"
#include "parser/caffe/prototxt.h"

namespace openatc::caffe {

class Tokens final : private google::protobuf::io::ErrorCollector {
 public:
  explicit Tokens(std::string_view text);  // which outlives this

  bool at_end() const;
  bool at_string() const;
  bool At(std::string_view symbol) const { return tokenizer_.current().text == symbol; }
  bool Take(std::string_view symbol);
  // Sets the kind and the value of `field`.
  Status TakeScalar(Field& field);

  // Of the first token that is malformed, and otherwise of the next one.
  int line() const;
  // The first malformed token, or else that `what` should come next.
  Status Expected(std::string_view what) const;
  const Status& status() const { return status_; }

 private:
  void AddError(int line, int column, const std::string& message) override;

  Status status_;
  int error_line_ = 0;
  google::protobuf::io::ArrayInputStream stream_;
  mutable google::protobuf::io::Tokenizer tokenizer_;
};

}  // namespace openatc::caffe
