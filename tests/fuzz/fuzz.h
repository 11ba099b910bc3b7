/* What the fuzz targets share. Each defines check_input, which asserts what must always hold. */
#pragma once

#include "../sample.h"

#include <assert.h>

typedef void (*flat_reader)(struct spec *spec, const char *text, const char *file);

/* The data has no terminator, so that a read past its end is caught. */
void check_input(const char *data, size_t len);

/* The first bytes of the data are the sizes of the pieces in which the rest is handed on. */
enum { PIECE_SIZES = 4 };
void feed_in_pieces(const char *data, size_t len,
                    void (*take)(void *user, const char *piece, size_t len), void *user);

bool same_bytes(struct buf a, struct buf b);
const char *saved_text(const char *data, size_t len);
struct spec *read_flat(flat_reader read, const char *text, enum mode mode);
void check_windows_twin(flat_reader read, const char *text, const struct spec *spec);

/* folder.c: for the parsers that open their files themselves. */
const char *folder_fresh(void);
const char *folder_put(const char *dir, const char *name, const char *data, size_t len);
void folder_fill(const char *dir, const char *data, size_t len);

/* lua.c: runs a config that may require dbox's modules. It must end without a problem. */
void run_config(struct spec *spec, const char *text);
