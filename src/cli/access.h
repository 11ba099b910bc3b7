/* The five lines with which --show begins. */
#pragma once

#include "config/config.h"

void access_print(const struct spec *spec, const char *workspace);
