// Which code imports which operator of a source framework. Built-in importers and parser plugins
// share this registry. Safe to use from any thread.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace openatc {

class ImportContext;  // parser/onnx/importer.h
struct ParserPlugin;  // the callbacks of one REGISTER_CUSTOM_OP

// Numbered as atc's --framework.
enum class Framework : uint8_t { kCaffe = 0, kOnnx = 5 };

inline constexpr std::string_view kOnnxDomain = "ai.onnx";

struct OriginKey {
  std::string ToString() const;  // "ai.onnx::13::Conv"

  Framework framework = Framework::kOnnx;
  std::string domain;  // never empty for ONNX
  int64_t version = 0;
  std::string type;
};

// Reads "domain::version::Type", in which an empty domain means ai.onnx.
Result<OriginKey> ParseOnnxOrigin(std::string_view text);

// A built-in importer serves its version and later ones; a plugin serves exactly its version.
struct OriginMapping {
  OriginKey key;
  Status (*importer)(ImportContext&) = nullptr;
  std::shared_ptr<const ParserPlugin> plugin;
  std::string library;  // the plugin's file; empty if none
  std::string target;   // the operator that the plugin makes
  // The standard has dropped this built-in's name, so others may have taken it since.
  bool is_withdrawn = false;
};

void RegisterOrigin(OriginMapping mapping);

// In this order: a plugin of exactly this version; the built-in importer; the plugin of the nearest
// lower version, which the caller should mention; a withdrawn importer. Among plugins, the best
// LibraryRank wins. Null if there is none.
const OriginMapping* FindOrigin(const OriginKey& key);

// All that FindOrigin can choose from, sorted by domain, type, version and rank.
std::vector<const OriginMapping*> ListOrigins(Framework framework);

// A warning for each operator that two plugins on the search path both map.
std::vector<std::string> ParserPluginClashes();

}  // namespace openatc
