#include "base/status.h"

#include <fmt/format.h>

#include "base/error_number.h"
#include "base/printable.h"

namespace openatc {

struct Status::Rep {
  Code code;
  std::string place;
  std::string cause;
  std::string fix;
  std::optional<ErrorNumber> number;

  // Only a member may look into a Status, so the functions of error_number.h come through here.
  static Rep& Of(const Status& error) { return const_cast<Rep&>(*error.rep_); }
  friend std::optional<ErrorNumber>& NumberIn(const Status& error) { return Of(error).number; }
};

std::optional<ErrorNumber>& NumberIn(const Status& error);

Status Numbered(ErrorNumber number, Status error) {
  if (!error.ok()) NumberIn(error) = number;
  return error;
}

std::optional<ErrorNumber> NumberOf(const Status& status) {
  return status.ok() ? std::nullopt : NumberIn(status);
}

std::string_view CodeName(Code code) {
  constexpr std::string_view kNames[] = {
      "SUCCESS",  "PARAM_INVALID", "UNSUPPORTED",   "NOT_FOUND", "CORRUPT_FILE",
      "IO_ERROR", "PLUGIN_FAILED", "OUT_OF_MEMORY", "CANCELLED", "INTERNAL_ERROR"};
  return kNames[static_cast<int>(code)];
}

Status::Status(Code code, std::string cause) : rep_(new Rep{code, "", std::move(cause), ""}) {}

void Status::Release::operator()(const Rep* rep) const { delete rep; }
const Status::Rep* Status::Copy(const Status& other) { return new Rep(*other.rep_); }

Code Status::code() const { return ok() ? Code::kOk : rep_->code; }
std::string_view Status::place() const { return ok() ? std::string_view() : rep_->place; }
std::string_view Status::cause() const { return ok() ? std::string_view() : rep_->cause; }
std::string_view Status::fix() const { return ok() ? std::string_view() : rep_->fix; }

Status Status::At(std::string_view place) const {
  if (ok() || place.empty()) return *this;
  Rep rep = *rep_;
  rep.place = rep.place.empty() ? std::string(place) : fmt::format("{}: {}", place, rep.place);
  Status placed;
  placed.rep_.reset(new Rep(std::move(rep)));
  return placed;
}

Status Status::Fix(std::string_view remedy) const {
  if (ok() || !rep_->fix.empty()) return *this;
  Status fixed;
  fixed.rep_.reset(
      new Rep{rep_->code, rep_->place, rep_->cause, std::string(remedy), rep_->number});
  return fixed;
}

std::string Status::ToString() const {
  if (ok()) return "ok";
  const std::string number =
      rep_->number ? fmt::format("E{}: ", static_cast<int>(*rep_->number)) : "";
  std::string text =
      fmt::format("error: {}{}[{}]\n  cause: {}{}", rep_->place, rep_->place.empty() ? "" : " ",
                  CodeName(code()), number, rep_->cause);
  if (!rep_->fix.empty()) text += "\n  fix:   " + rep_->fix;
  return PrintableLines(text);
}

Status FormatError(Code code, fmt::string_view format, fmt::format_args args) {
  return {code, fmt::vformat(format, args)};
}

fmt::format_context::iterator ToStringFormatter::Write(std::string_view text,
                                                       fmt::format_context& context) {
  return fmt::format_to(context.out(), "{}", text);
}

}  // namespace openatc
