/* What the fuzz targets share. Each defines check_input, and asserts what must hold of any input.
 */
#pragma once

#include "../sample.h"

#include <assert.h>

typedef void (*flat_reader)(struct spec *spec, const char *text, const char *file);

/* The data has no terminator, so that a read past its end is caught. */
void check_input(const char *data, size_t len);

bool same_bytes(struct buf a, struct buf b);
const char *saved_text(const char *data, size_t len);
struct spec *read_flat(flat_reader read, const char *text, enum mode mode);
void check_windows_twin(flat_reader read, const char *text, const struct spec *spec);
