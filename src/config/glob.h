/* What the patterns of `mask` and `protect` name on the disk. */
#pragma once

#include "config/config.h"

int glob_matches(const struct spec *spec, const struct entry *entry, struct list *found,
                 struct err *err);
int dir_check_searchable(const char *dir, struct err *err);

/* project.c */
int project_check_unmasked(const struct spec *spec, const char *path, struct err *err);
