// Where the environment says that packages are, and the libraries in them.
#pragma once

#include <filesystem>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace openatc {

struct LibraryFile {
  std::string path;               // absolute
  bool is_parser_plugin = false;  // or another library that only the compiler needs
};

struct PackageFolder {
  std::string path;
  bool exists = false;
  std::vector<LibraryFile> libraries;  // best first
  std::string fault;  // why there may be more of them, such as a folder that cannot be read
};

// Best first: ASCEND_CUSTOM_OPP_PATH, the vendors of ASCEND_OPP_PATH, and then its built-in folder.
std::vector<PackageFolder> FindPackages();

// A package, a plain folder of libraries, or one library as a package of its own.
PackageFolder FindPackageAt(const std::string& path);

// In the order of their names. A folder that is not there has none.
Result<std::vector<std::filesystem::path>> ListFiles(
    const std::filesystem::path& folder, std::initializer_list<std::string_view> extensions);

// The folders of a package that hold parser plugins and operators, for a message.
std::string DescribePackageLayout();

}  // namespace openatc
