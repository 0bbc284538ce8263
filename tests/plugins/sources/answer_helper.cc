#include "answer_helper.h"

int HelperValue() { return VALUE; }
