// What libraries and the application register for custom operators, and the OpDef that results. One
// operator's pieces may come from several libraries. Safe to use from any thread.
#pragma once

#include <any>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "plugin/packages.h"
#include "register/definition/op_def.h"

namespace openatc {

// Anything that was registered under an operator's name. It is never freed.
struct Piece {
  template <typename T>
  const T* As() const {
    return std::any_cast<T>(&value);
  }

  std::string library;
  std::any value;
};

// The pieces that one operator is made from.
struct Pieces {
  // Null if there is none.
  template <typename T>
  const Piece* Best() const {
    const auto found = llvm::find_if(ranked, [](const Piece* piece) { return piece->As<T>(); });
    return found == ranked.end() ? nullptr : *found;
  }

  // Those of the first kernel's library, then of its package, then the rest by rank.
  std::vector<const Piece*> ranked;
  std::vector<KernelDef> kernels;
};

// The catalog itself reads KernelDefs and these three. Other pieces are for a declaration to find.
struct Declaration {
  // Gives the ports, the attributes and the rules.
  std::function<Result<OpDef>(const Pieces&)> make;
  bool takes_any_attribute = false;  // of a source node that reaches it by name
};
// It serves a kernel that nothing else declares.
struct FallbackDeclaration : Declaration {};
// In place of a registration that was refused. No later package stands in for it, since that might
// compute something else.
struct Refusal {};

// For the library that is loading. `what` is for the verbose log.
void RegisterPiece(std::string_view name, std::any value, std::string_view what = "");
void RegisterKernelPiece(std::string_view name, KernelDef kernel);

struct CatalogEntry {
  bool has_kernel() const { return !def.kernels.empty(); }
  // The error names the folders that were searched.
  Status CheckDeclared() const;

  // Without a declaration, it has no rules and takes any inputs and outputs.
  OpDef def;
  bool is_declared = false;
  bool takes_any_attribute = false;
  Status failure;                     // of the declaration
  std::vector<std::string> shadowed;  // the libraries whose kernels another's have displaced
  std::vector<std::string> clashes;   // for people
};

// The kernels come from the best library that has one and, for other devices, from the libraries in
// its folder. Libraries rank as on the search path, or else as in `among`, and the application
// comes last. Equal choices give the same entry, which is never freed.
const CatalogEntry& LookUpOperator(std::string_view name, ArrayRef<std::string> among = {});

// The operators that the search path declares or implements, sorted by name.
std::vector<const CatalogEntry*> ListCatalog();

}  // namespace openatc
