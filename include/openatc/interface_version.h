// The version of the plugin interface. Every file that includes this header records it in an ELF
// note, which the loader reads before it runs any of a package's code.
#pragma once

#include <stdint.h>

#ifndef OPENATC_INTERFACE_VERSION
#define OPENATC_INTERFACE_VERSION 1
#endif

#define OPENATC_PLUGIN_API __attribute__((visibility("default")))

#define OPENATC_JOIN_EXPANDED(a, b) a##b
#define OPENATC_JOIN(a, b) OPENATC_JOIN_EXPANDED(a, b)
// Declares a file-local object whose constructor registers something.
#define OPENATC_REGISTRAR(type) \
  static const type OPENATC_JOIN(openatc_registrar_, __COUNTER__) __attribute__((unused))

struct OpenAtcInterfaceNote {
  uint32_t owner_size;
  uint32_t version_size;
  uint32_t type;
  char owner[8];
  uint32_t version;
};

static const struct OpenAtcInterfaceNote kOpenAtcInterfaceNote __attribute__((
    section(".note.openatc"), used, aligned(4))) = {8, 4, 1, "OpenATC", OPENATC_INTERFACE_VERSION};
