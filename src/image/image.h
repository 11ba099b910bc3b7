/* The images under a run: finding them, building what is missing, and removing what is outdated. */
#pragma once

#include "config/config.h"
#include "engine/engine.h"

/*
 * chain.c: sets *id; with IMAGE_LOOK, to NULL if the image would have to be made. `home_dirs` are
 * the directories that the image must have for the user, as view_home_dirs gives them. If a
 * devcontainer's image has a label that the spec was not read with, it sets `new_label` and no id.
 */
enum image_effort { IMAGE_LOOK, IMAGE_ENSURE, IMAGE_UPDATE };
int image_resolve(struct engine *engine, const struct spec *spec, struct list home_dirs,
                  enum image_effort effort, const char **id, struct err *err);
int image_for_sidecar(struct engine *engine, const struct spec *spec, const char **id,
                      struct err *err);
int image_for_sync(struct engine *engine, const struct host *host, const char **id,
                   struct err *err);

/* addition.c: gives a running container the files that a build step would add to its image. */
int image_add_to_container(struct engine *engine, const struct spec *spec, const struct entry *step,
                           const char *container, struct err *err);

/* collect.c: records which images are in use, and removes the rest. */
void collect_note_created(struct engine *engine, const struct spec *spec, const char *files,
                          const char *id);
int collect_images(struct engine *engine, bool also_orphans);
