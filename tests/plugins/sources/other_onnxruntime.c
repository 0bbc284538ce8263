/* Stands for libonnxruntime.so at link time, and ends the process if it is called. */
#include <stdlib.h>

const void* OrtGetApiBase(void) { abort(); }
