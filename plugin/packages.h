// Finds and loads operator packages. Safe to use from any thread.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "plugin/resolver.h"

namespace openatc {

// Running a model needs no parser plugins.
enum class PackageUse : uint8_t { kRun, kCompile };

// Loads what the environment names now, and is not loaded yet. Clashes and libraries that cannot
// load get a warning, and come up again in DescribePackageSearch. For a compile, such a library is
// an error if it may hold a parser plugin or a pass, since those can change any model.
Status LoadPackages(PackageUse use, const Resolver& resolver = {});
// As for a compile, without that error: for those who only list what there is.
void SurveyPackages(const Resolver& resolver = {});

// For each operator that a model uses, with the library that provides it: fails if one that ranks
// higher could not load, and so may have lost the operator to it. Any name that is not on the
// search path ranks last, as the built-in operators do.
Status CheckNoneSkippedAbove(std::string_view library);

// Loads a library or a package folder, ahead of all that were named before and of the
// environment's. It stays in use even if its files go. Refuses a library that has changed since an
// earlier call.
Status LoadPackageAt(const std::string& path);

// Opens a library that is never on the search path. Its registrations carry `name`.
Status LoadUnranked(const std::string& path, const std::string& name, std::string_view image);

struct LibraryInUse {
  std::string name;  // that its registrations carry
  std::string path;
  std::string package;  // the folder
  std::string stamp;    // the FileStamp when it was loaded
};

// Those on the search path, best first.
std::vector<LibraryInUse> LibrariesInUse();
// Changes when the file is written or replaced.
std::string FileStamp(const std::string& path);

// The library whose static constructors are running on this thread; otherwise empty.
std::string LoadingLibrary();

// Among registrations of one name the lowest rank wins. The empty name stands for the product and
// the application. Nothing for a library that is no longer on the search path.
std::optional<int> LibraryRank(std::string_view library);

// For an error about something that no package has: the folders searched, and each library that
// could not load with the linker's reason. Indented lines, without a final newline.
std::string DescribePackageSearch();

// The names of a library's package folder and file, without their location.
std::string PackageLabel(std::string_view library);

}  // namespace openatc
