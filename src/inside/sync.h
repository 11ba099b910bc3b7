/* The sync container's end of wire/sync.h. Its working directory is SYNC_ROOT. */
#pragma once

#include "inside/inside.h"
#include "wire/sync.h"

/* store.c: the files in the volumes. Each fails with errno. */
void store_prepare(void);
int store_open(const char *path, int flags);
bool store_has(const char *id);
int store_add(const char *id, mode_t mode, const char *draft);
const char *store_draft(const char *path);
int store_place(const char *draft, const char *path);
const char *store_check_out(const char *id, mode_t mode, const char *near, bool links);
int store_make(const char *path, mode_t mode);
int store_unlink(const char *path);
void store_remove(const char *path);

/* changes.c: finds what the host lacks of a workspace. Paths begin with SYNC_FILES. */
int changes_take_for_known(const char *draft);
int changes_list(const char *path, FILE *listing);
void changes_note_sent(const char *path);
void changes_commit(void);

/* sync.c: serves the host's requests, and returns the program's exit status. */
int sync_serve(void);
