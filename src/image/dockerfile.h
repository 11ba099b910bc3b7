/* Parses as much of a Dockerfile as dbox needs. The engine's builder does the rest. */
#pragma once

#include "engine/engine.h"

struct instruction {
    const char *keyword;      /* in upper case; after ONBUILD, the one that follows it */
    struct list flags, words; /* the leading --options, and the rest; quotes are kept */
    int line, last_line;      /* the last is that of its heredocs, if it has any */
    bool has_heredoc, is_onbuild;
    struct instruction *next;
};
struct dockerfile {
    struct instruction *first;
    const char *syntax; /* what `# syntax=` names, or NULL */
    int syntax_line;
};

/* dockerfile.c: splits a Dockerfile into instructions. */
struct dockerfile dockerfile_parse(const char *text);
bool dockerfile_declares(const char *text, const char *arg);

/* builder.c: chooses between the classic builder and BuildKit. */
int builder_choose(const struct engine *engine, const char *text, struct origin origin,
                   bool *buildkit, struct err *err);
