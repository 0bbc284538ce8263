// A plugin that sets up glog for itself, between two warnings.
#include <glog/logging.h>

#include "openatc/kernel.h"

namespace {

bool Start() {
  openatc_warn("before");
  google::InitGoogleLogging("plugin");
  openatc_warn("after");
  return true;
}

OPENATC_REGISTRAR(bool) = Start();

}  // namespace
