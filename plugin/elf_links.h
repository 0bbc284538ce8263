// What a shared library asks of the dynamic linker, and how to change it. Safe on any bytes.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace openatc {

// As uname spells it, such as "x86_64".
std::string ArchitectureOf(std::string_view image);
std::string OwnArchitecture();

// Wherever the runtime is, the libraries of these names are too.
bool ComesWithTheRuntime(std::string_view name);

struct ElfLinks {
  // The file of that name in the search path of a library in `origin`, or else an empty path.
  std::filesystem::path Find(const std::string& name, const std::filesystem::path& origin) const;

  std::vector<std::string> needed;       // without an ONNX Runtime that Relink replaces
  std::vector<std::string> search_path;  // with $ORIGIN as it is written
};

Result<ElfLinks> ReadLinks(std::string_view image);

// A copy to be loaded from `path`, far from its folder. It answers to no other name, keeps its
// statics to itself, and asks for the libraries in `renamed` by their new names. It searches
// relative to `origin` instead of itself or, without one, only in absolute folders. A custom
// operator library of ONNX Runtime gets this library in the place of libonnxruntime.so.
Result<std::string> Relink(std::string_view image, const std::string& path,
                           const std::map<std::string, std::string>& renamed,
                           const std::filesystem::path& origin = {});

}  // namespace openatc
