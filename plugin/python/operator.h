// Operators written in Python. This library never links to Python: it sends requests to a host,
// which is a worker process or the interpreter that has loaded the library.
//
// FindOp gives a Python operator wherever C++ has none of that name.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "register/definition/op_def.h"

namespace openatc {

// Carries the messages that python/openatc/_operator_host.py describes. Safe from any thread.
class PythonHost {
 public:
  virtual ~PythonHost() = default;
  virtual Result<std::vector<std::string>> Exchange(ArrayRef<std::string_view> request) = 0;

  // An instance is dropped with the next request, so that no destructor has to wait for Python.
  void DropLater(int64_t instance);
  std::vector<int64_t> TakeDropped();

  int64_t num_fetched = 0;  // of its registrations

 private:
  std::vector<int64_t> dropped_;
};

// A registered class. It is never freed.
struct PythonOperator {
  std::shared_ptr<PythonHost> host;
  int64_t id = 0;
  std::string file;
  std::string place;  // "FILE:LINE" of the class
  bool has_shape_rule = false;
  std::vector<std::string> bool_attrs;  // which `def` holds as ints
  OpDef def;                            // runs the class, whatever C++ has of that name
};

// The classes that the host has registered since it was last asked. Calls must not overlap.
Result<std::vector<const PythonOperator*>> FetchPythonOperators(
    const std::shared_ptr<PythonHost>& host);

// For every thread, until a later one takes the name.
void PublishPythonOperator(const PythonOperator& op);

// While it lives, this thread finds these operators ahead of the published ones.
class PythonScope {
 public:
  PythonScope(std::vector<const PythonOperator*> operators, bool try_layers);
  ~PythonScope();
  PythonScope(const PythonScope&) = delete;
  PythonScope& operator=(const PythonScope&) = delete;

  static const PythonScope* Current();  // null if there is none
  const PythonScope* outer() const { return outer_; }

  const std::vector<const PythonOperator*> operators;
  const bool try_layers;
  bool has_files = false;  // so a layer that they lack is a mistake

 private:
  const PythonScope* outer_;
};

// Null if there is none.
const PythonOperator* FindPythonOperator(std::string_view name);
// All that FindPythonOperator finds, sorted by name.
std::vector<const PythonOperator*> ListPythonOperators();

// The C++ form of an operator, even of a kernel that only Python declares. Null if there is none.
const OpDef* FindCppForm(std::string_view name);

// While it lives, FindOp on this thread gives the Python form of an operator that has both. A model
// that is loaded meanwhile keeps that form.
class PreferPythonForms {
 public:
  PreferPythonForms();
  ~PreferPythonForms();
  PreferPythonForms(const PreferPythonForms&) = delete;
  PreferPythonForms& operator=(const PreferPythonForms&) = delete;

  static bool IsActive();
};

}  // namespace openatc
