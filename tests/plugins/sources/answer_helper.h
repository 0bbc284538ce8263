// A library that answer.cc can be built to depend on.
#pragma once

int HelperValue();
