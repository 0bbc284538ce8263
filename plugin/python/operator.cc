#include "plugin/python/operator.h"

#include <map>
#include <utility>

#include "base/fork_safe_mutex.h"
#include "plugin/python/calls.h"
#include "plugin/python/forms.h"

namespace openatc {
namespace {

using OperatorsByName = std::map<std::string, const PythonOperator*, std::less<>>;

OperatorsByName& Published() {
  static auto* const published = new OperatorsByName;
  return *published;
}

thread_local const PythonScope* current_scope = nullptr;
thread_local int num_preferences = 0;

}  // namespace

void PythonHost::DropLater(int64_t instance) {
  const std::lock_guard lock(ForkSafeMutex<PythonHost>());
  dropped_.push_back(instance);
}

std::vector<int64_t> PythonHost::TakeDropped() {
  const std::lock_guard lock(ForkSafeMutex<PythonHost>());
  return std::exchange(dropped_, {});
}

Result<std::vector<const PythonOperator*>> FetchPythonOperators(
    const std::shared_ptr<PythonHost>& host) {
  ASSIGN_OR_RETURN(auto described, DescribePythonOperators(*host, host->num_fetched));
  std::vector<const PythonOperator*> operators;
  for (PythonOperator& description : described) {
    auto* op = new PythonOperator(std::move(description));
    op->host = host;
    CompletePythonDef(*op);
    operators.push_back(op);
    ++host->num_fetched;
  }
  return operators;
}

void PublishPythonOperator(const PythonOperator& op) {
  const std::lock_guard lock(ForkSafeMutex<OperatorsByName>());
  Published()[op.def.name] = &op;
}

PythonScope::PythonScope(std::vector<const PythonOperator*> operators, bool try_layers)
    : operators(std::move(operators)),
      try_layers(try_layers),
      outer_(std::exchange(current_scope, this)) {}

PythonScope::~PythonScope() { current_scope = outer_; }

const PythonScope* PythonScope::Current() { return current_scope; }

const PythonOperator* FindPythonOperator(std::string_view name) {
  for (const PythonScope* scope = current_scope; scope != nullptr; scope = scope->outer()) {
    for (const PythonOperator* op : llvm::reverse(scope->operators)) {
      if (op->def.name == name) return op;
    }
  }
  const std::lock_guard lock(ForkSafeMutex<OperatorsByName>());
  const auto found = Published().find(name);
  return found == Published().end() ? nullptr : found->second;
}

std::vector<const PythonOperator*> ListPythonOperators() {
  OperatorsByName by_name;
  for (const PythonScope* scope = current_scope; scope != nullptr; scope = scope->outer()) {
    for (const PythonOperator* op : llvm::reverse(scope->operators)) {
      by_name.emplace(op->def.name, op);
    }
  }
  {
    const std::lock_guard lock(ForkSafeMutex<OperatorsByName>());
    by_name.insert(Published().begin(), Published().end());
  }
  std::vector<const PythonOperator*> operators;
  for (const auto& [name, op] : by_name) operators.push_back(op);
  return operators;
}

PreferPythonForms::PreferPythonForms() { ++num_preferences; }
PreferPythonForms::~PreferPythonForms() { --num_preferences; }
bool PreferPythonForms::IsActive() { return num_preferences > 0; }

}  // namespace openatc
