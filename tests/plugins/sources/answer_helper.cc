#include "answer_helper.h"

#ifndef VALUE
#define VALUE 0
#endif

int HelperValue() { return VALUE; }
