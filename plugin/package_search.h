// Where the environment says that packages are, and the libraries in them.
#pragma once

#include <string>
#include <vector>

namespace openatc {

struct LibraryFile {
  std::string path;               // absolute
  bool is_parser_plugin = false;  // or another library that only the compiler needs
};

struct PackageFolder {
  std::string path;
  bool exists = false;
  std::vector<LibraryFile> libraries;  // best first
};

// Best first: ASCEND_CUSTOM_OPP_PATH, the vendors of ASCEND_OPP_PATH, and then its built-in folder.
std::vector<PackageFolder> FindPackages();

// A package, a plain folder of libraries, or one library as a package of its own.
PackageFolder FindPackageAt(const std::string& path);

// The folders of a package that hold parser plugins and operators, for a message.
std::string DescribePackageLayout();

}  // namespace openatc
