/* A made-up machine for the unit tests and the fuzzers. None of its paths exists. */
#pragma once

#include "config/config.h"

#include <stdlib.h>

#define SAMPLE_HOME "/nowhere/ann"
#define SAMPLE_REPO SAMPLE_HOME "/repo"
#define SAMPLE_CWD SAMPLE_REPO "/src"
#define SAMPLE_LAYER SAMPLE_HOME "/.dbox/t/profiles/default"

static inline void sample_environment(void)
{
    setenv("HOME", SAMPLE_HOME, 1);
    setenv("WORD", "word", 1);
    setenv("ODD", "a:b #c $WORD 'd", 1);
    setenv("EMPTY", "", 1);
    unsetenv("UNSET");
}

/* Holds only the defaults, and is about to read the profile layer. */
static inline struct spec *sample_spec(enum mode mode)
{
    struct host host = {.home = SAMPLE_HOME,
                        .tree = SAMPLE_HOME "/.dbox",
                        .state = SAMPLE_HOME "/state",
                        .share = "/nowhere/share",
                        .cwd = SAMPLE_CWD,
                        .repo = SAMPLE_REPO};
    struct tool tool = {.name = "t",
                        .profile = "default",
                        .dir = SAMPLE_HOME "/.dbox/t",
                        .profile_dir = SAMPLE_LAYER};
    struct spec *spec = spec_new(&host, &tool, mode);

    spec->layer = L_PROFILE;
    spec->layer_dir = SAMPLE_LAYER;
    return spec;
}
