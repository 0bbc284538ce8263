#include "tests/fuzz/mutators.h"

#include <llvm/ADT/StringExtras.h>
#include <onnx/onnx_pb.h>

#include <cmath>
#include <cstring>
#include <vector>

#include "om/checksum.h"
#include "om/container.h"
#include "tests/fuzz/message_mutator.h"

namespace openatc::fuzz {
namespace {

using llvm::StringRef;

// The runs of characters of one class.
std::vector<StringRef> Runs(StringRef text, bool (*is_member)(char)) {
  std::vector<StringRef> runs;
  while (!(text = text.drop_until(is_member)).empty()) {
    runs.push_back(text.take_while(is_member));
    text = text.drop_front(runs.back().size());
  }
  return runs;
}

bool IsInNumber(char c) { return llvm::isDigit(c) || c == '-'; }
bool IsInWord(char c) { return llvm::isAlnum(c) || c == '_'; }
bool IsInLine(char c) { return c != '\n'; }

constexpr size_t kOmHeaderBytes = 128;

}  // namespace

int64_t Chance::Integer(int64_t old) {
  constexpr int64_t kEdges[] = {
      INT64_MAX,        INT64_MIN,        INT64_MAX / 2 + 1, INT32_MAX, INT32_MIN, UINT32_MAX,
      int64_t{1} << 32, int64_t{1} << 40, 1 << 16,           1000,      256,       64};
  if (OneIn(4)) return kEdges[Below(std::size(kEdges))];
  if (OneIn(3)) return static_cast<int64_t>(static_cast<uint64_t>(old) + (OneIn(2) ? 1 : -1));
  return OneIn(4) ? Below(32) : Below(8) - 3;
}

double Chance::Real() {
  constexpr double kEdges[] = {0, 1, -1, 0.5, 1e-30, 1e-40, 1e10, 3e38, -3e38, INFINITY, NAN};
  return kEdges[Below(std::size(kEdges))];
}

void Chance::ChangeBytes(std::string& bytes) {
  const size_t size = bytes.size();
  bytes.resize(size + 32);
  bytes.resize(mutate_(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

void MutateText(std::string& input, std::string_view donor, Chance& chance) {
  constexpr bool (*kClasses[])(char) = {IsInNumber, IsInNumber, IsInWord, IsInLine};
  const auto is_member = kClasses[chance.Below(std::size(kClasses))];
  const std::vector<StringRef> places = Runs(input, is_member);
  const std::vector<StringRef> gifts = Runs(donor, is_member);
  if (places.empty() || gifts.empty() || chance.OneIn(3)) return chance.ChangeBytes(input);
  const StringRef place = places[chance.Below(places.size())];
  std::string text = gifts[chance.Below(gifts.size())].str();
  if (is_member == IsInNumber) {
    text = chance.OneIn(10) ? fmt::format("{}", chance.Real())
                            : std::to_string(chance.Integer(std::atoll(place.str().c_str())));
  } else if (chance.OneIn(is_member == IsInLine ? 2 : 8)) {
    text = chance.OneIn(3) ? "" : text + (is_member == IsInLine ? '\n' : ',') + place.str();
  }
  input.replace(place.data() - input.data(), place.size(), text);
}

void MutateOnnx(std::string& input, std::string_view donor, Chance& chance) {
  MutateMessage(onnx::ModelProto::default_instance(), input, donor, chance);
}

void MutateCaffe(std::string& input, std::string_view donor, Chance& chance) {
  static const auto& net = Prototype("caffe.stored.Net");
  std::string text = StringRef(input).split('\0').first.str();
  std::string weights = StringRef(input).split('\0').second.str();
  const auto [donor_text, donor_weights] = StringRef(donor).split('\0');
  if (weights.empty() || !chance.OneIn(4)) {
    MutateText(text, donor_text, chance);
  } else {
    MutateMessage(net, weights, donor_weights, chance);
  }
  input = text + '\0' + weights;
}

void MutateTensorFile(std::string& input, std::string_view donor, Chance& chance) {
  if (input.starts_with("PK")) return chance.ChangeBytes(input);
  if (!input.starts_with("\x93")) {
    constexpr const char* kNames[] = {"Tensor", "Tensor", "Sequence", "Map", "Optional"};
    const std::string name = kNames[chance.Below(std::size(kNames))];
    return MutateMessage(Prototype("onnx_data." + name), input, donor, chance);
  }
  MutateText(input, donor, chance);
  // In the first version of the format, the header's length follows the magic and the version.
  constexpr size_t kLengthAt = 8;
  const size_t end = input.find('\n', kLengthAt + 2);
  if (end == std::string::npos || chance.OneIn(8)) return;
  const uint16_t length = end + 1 - (kLengthAt + 2);
  std::memcpy(&input[kLengthAt], &length, sizeof(length));
}

void MutateOfflineModel(std::string& input, std::string_view donor, Chance& chance) {
  static const auto& schema = Prototype("schema.Program");
  const Result<Sections> sections = OpenContainer(input, {.threads = 1});
  const Result<Sections> gift = OpenContainer(donor, {.threads = 1});
  if (!sections.ok() || !gift.ok()) return chance.ChangeBytes(input);
  std::string data(sections->data);
  std::string program(sections->program);
  if (chance.OneIn(8)) {
    MutateElements(data, chance);
  } else {
    MutateMessage(schema, program, gift->program, chance);
  }
  std::string header = MakeHeader({data}, program);
  if (chance.OneIn(100)) {
    header.resize(kOmHeaderBytes - sizeof(uint64_t));
    MutateElements(header, chance);
    const uint64_t checksum = Hash(header);
    header.append(reinterpret_cast<const char*>(&checksum), sizeof(checksum));
  }
  input = header + data + program;
}

}  // namespace openatc::fuzz
