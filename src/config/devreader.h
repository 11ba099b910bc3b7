/* What the files that read a devcontainer.json share. Only they include this file. */
#pragma once

#include "config/config.h"

struct reader {
    struct spec *spec;
    const struct spec *first; /* all layers, as they were read without the devcontainer.json */
    struct devcontainer *own;
    struct origin origin;
    const char *local, *inside; /* its folder on the host, and in the container */
    struct mounts mounts;       /* those of the earlier layers */

    const cJSON *part;  /* the object being read: an entry of the image's label, or the file */
    const char *member; /* the name of the member being read */
    struct list ignored, ignored_in_label;
    bool wants_services;            /* it asks for Docker, or for a port of another container */
    struct buf on_start, on_attach; /* shell text */
    bool awaits_start;
};

/* devreader.c: lookups, writes to the spec, and what is said about the rest. */
bool dev_in_label(const struct reader *reader);
void dev_ignore(struct reader *reader, const char *what);
void dev_leave_to_editor(struct reader *reader, const char *what);
void dev_complain(struct reader *reader, const char *message);
void dev_fail(struct reader *reader, struct err *err);
void dev_set(struct reader *reader, enum setting_id id, const char *key, const struct value *value);
void dev_set_text(struct reader *reader, enum setting_id id, const char *key, const char *text);
bool dev_has_type(struct reader *reader, const cJSON *item, const char *name, int types);
const cJSON *dev_member(struct reader *reader, const char *path, int types);
bool dev_says_nothing(const cJSON *item);
const char *dev_text(const cJSON *item);
const char *dev_text_at(struct reader *reader, const char *path);
const char *dev_expand(struct reader *reader, const char *text);
const char *dev_shell_word(struct reader *reader, const char *text);

/* devimage.c */
void dev_read_image(struct reader *reader);
void dev_read_features(struct reader *reader, const cJSON *features);
void dev_read_feature_id(struct reader *reader, const cJSON *id);
void dev_read_user(struct reader *reader, const cJSON *user);
void dev_read_probe(struct reader *reader, const cJSON *probe);

/* devmounts.c */
void dev_read_workspace(struct reader *reader);
void dev_read_mounts(struct reader *reader, const cJSON *mounts);
bool dev_is_state(const struct mount *mount);

/* devenv.c */
void dev_hold_variables(struct reader *reader);
void dev_read_variables(struct reader *reader, const cJSON *variables);
void dev_read_secrets(struct reader *reader, const cJSON *secrets);
void dev_read_run_args(struct reader *reader, const cJSON *args);

/* devhost.c */
void dev_read_forward_ports(struct reader *reader, const cJSON *ports);
void dev_read_app_port(struct reader *reader, const cJSON *ports);
void dev_read_port_attributes(struct reader *reader, const cJSON *attributes);
void dev_read_ports_attributes(struct reader *reader, const cJSON *ports);
void dev_read_requirements(struct reader *reader, const cJSON *requirements);

/* devcommands.c */
void dev_read_creation(struct reader *reader, const cJSON *command);
void dev_read_start(struct reader *reader, const cJSON *command);
void dev_read_attach(struct reader *reader, const cJSON *command);
void dev_read_wait_for(struct reader *reader, const cJSON *stage);
void dev_add_start_hook(struct reader *reader);
