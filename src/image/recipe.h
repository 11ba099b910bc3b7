/* Recipes, each of which describes one image to build. Only this folder includes this file. */
#pragma once

#include "image/image.h"
#include "network/network.h"
#include "term/term.h"

/* ignore.c: .dockerignore. */
struct list ignore_parse(const char *text);
bool ignore_matches(struct list patterns, const char *path);
bool ignore_has_exceptions(struct list patterns);

/* recipe.c: everything that goes into one image. */
struct recipe {
    const char *kind;
    const char *dockerfile; /* its text */
    struct origin origin;
    const char *dir;      /* the context */
    struct list paths;    /* the context's files, relative to `dir` */
    struct list texts;    /* a name, then its contents, for each file made by dbox */
    struct list args;     /* NAME=VALUE */
    struct list parents;  /* what its FROM lines name */
    struct list borrowed; /* images that it uses but the engine pulls, as in COPY --from */
    struct list steps;    /* for `build`: the name of each RUN */
    const char *target;   /* a stage, in place of the last */
    enum { BY_ENGINE, BY_BUILDKIT, BY_DEVCONTAINER } builder;
};
void recipe_add_folder(struct recipe *recipe, const struct spec *spec, const char *below);
int recipe_from_file(struct recipe *recipe, const struct spec *spec, const char *path,
                     struct err *err);
void recipe_add_certificates(struct recipe *recipe, const char *bundle);
int recipe_own_line(const struct recipe *recipe, int line);

/* layers.c: the recipes that dbox writes itself. Each goes on top of the image `parent`. */
struct list steps_that_are(const struct spec *spec, bool portable);
int recipe_for_portable(struct recipe *recipe, const struct spec *spec, const char *parent,
                        const char *step, struct err *err);
int recipe_for_steps(struct recipe *recipe, const struct spec *spec, const char *parent,
                     const char *base, struct list portables, struct err *err);
int recipe_for_user(struct recipe *recipe, const struct spec *spec, const struct capabilities *can,
                    const char *parent, const char *own_user, struct list home_dirs,
                    struct err *err);
int recipe_for_sync(struct recipe *recipe, const struct host *host, const struct capabilities *can,
                    struct err *err);
#define ADDITION_DIR "/.dbox/added"
#define ADDITION_FOLDERS "etc var opt lib lib64 usr sbin bin"
int recipe_for_addition(struct recipe *recipe, const struct spec *spec, const char *parent,
                        const struct entry *step, struct list mounted, struct err *err);
struct list features_config(const struct devcontainer *devcontainer, const char *parent);
struct recipe recipe_for_features(const struct spec *spec, const char *parent);

/* chain.c: builds an image that the next collect_images removes again. */
int image_for_a_moment(struct engine *engine, const struct spec *spec, struct recipe *recipe,
                       const char **id, struct err *err);

/* archive.c: hashes a recipe, and writes its build context. */
#define RECIPE_DOCKERFILE ".dbox.Dockerfile"
int recipe_digest(const struct recipe *recipe, struct digest *digest, struct err *err);
int recipe_archive(const struct recipe *recipe, FILE **tar, struct err *err);
int recipe_copy(const struct recipe *recipe, const char *dir, struct err *err);

/* build.c: runs one pull or build. */
int build_pull(struct engine *engine, const char *name, struct err *err);
int build_recipe(struct engine *engine, const struct spec *spec, const struct recipe *recipe,
                 const char *tag, bool no_cache, struct err *err);

/* collect.c: records what a build has made. */
bool collect_note_use(const struct engine *engine, const struct spec *spec, const char *kind,
                      const char *id);
void collect_note_container(const struct engine *engine, const char *id);
