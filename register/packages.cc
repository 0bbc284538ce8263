#include "register/packages.h"

namespace openatc {

Status LoadPackages(PackageUse /*use*/) { return OkStatus(); }
std::string LoadingLibrary() { return ""; }
std::optional<int> LibraryRank(std::string_view /*library*/) { return 0; }
std::string DescribePackageSearch() { return "    no folders were searched"; }
std::string PackageLabel(std::string_view library) { return std::string(library); }

}  // namespace openatc
