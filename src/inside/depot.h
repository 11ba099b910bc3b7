/* The far end of wire/depot.h. Its working directory is /depot. */
#pragma once

#include "inside/inside.h"
#include "wire/depot.h"

#include <stdio.h>
#include <sys/stat.h>

/* shelves.c: the files in the volumes. Each fails with errno. */
void shelves_open(void);
int shelf_open(const char *path, int flags);
bool shelf_has(const char *id);
int shelf_store(const char *id, mode_t mode, const char *draft);
const char *shelf_draft(const char *path);
int shelf_place(const char *draft, const char *path);
const char *shelf_check_out(const char *id, mode_t mode, const char *near, bool links);
int shelf_make(const char *path, mode_t mode);
void shelf_remove(const char *path);

/* changes.c: what of the workspace the host does not have yet. Paths begin with DEPOT_FILES. */
int changes_take_for_known(const char *draft);
int changes_list(const char *path, FILE *listing);
void changes_note_sent(const char *path);
void changes_commit(void);

/* depot.c: returns the program's exit status. */
int depot_serve(void);
