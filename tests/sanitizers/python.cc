// Python, linked with the sanitizer's runtime, which has to be loaded before any other library.
// Unlike LD_PRELOAD, this does not reach the compilers and other tools that tests start.
#include <Python.h>

// Python frees little at its exit. The programs that it starts are still checked for leaks.
// NOLINTNEXTLINE: the name is the runtime's.
extern "C" int __lsan_is_turned_off() { return 1; }

int main(int argc, char** argv) { return Py_BytesMain(argc, argv); }
