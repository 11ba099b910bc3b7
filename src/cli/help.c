/* --help and --version. Tests check that the help fits 24 by 80 and names every flag. */
#include "cli/cli.h"

static const char help[] =
    "usage: d [flags] tool[-profile] [args...]    Runs a tool in a throwaway box.\n"
    " d claude                   Claude Code here; d codex-work is another account\n"
    " d shell make test          any command; with none, a shell\n"
    " d -b -w fix claude -p go   in the background, on a private copy\n"
    "This run  -e NAME[=VALUE]   -m PATH|MAPPING   -p [HOST_PORT:]PORT   --set LUA\n"
    "          -s --shell: a shell, not the tool   -y --yes: create a profile unasked\n"
    "Runs      -b --background: start it and return   --ps [--json]: list them\n"
    "          -a --attach [RUN]   --join [RUN [COMMAND...]]   --stop RUN\n"
    "          --wait [RUN...]   --logs RUN   --on ENGINE: elsewhere, as ssh://HOST\n"
    "Undo      --history [NAME]   --diff [WHAT] [-- OPTIONS]: @N, a run, a workspace\n"
    "          --undo [WHAT] [-- PATH...]: take it back   --redo: reverse an undo\n"
    "Copies    -w --workspace NAME: run on a private copy of the project\n"
    "          --apply NAME [--branch BRANCH]   --drop NAME\n"
    "          --force: let --apply, --drop, --undo, --redo go on over other work\n"
    "Services  -u --up   -d --down   -r --restart   -l --list   --logs [--follow]\n"
    "Config    --tools: list them   --new NAME: start one   --link: run it by name\n"
    "          --show: settings, with origins   --repl: explore   --check: validate\n"
    "          --allow, --deny: trust or ignore the project's " PROJECT_FILE "\n"
    "          --allow-host HOST...   --install PACKAGE...: for this project, at once\n"
    "Upkeep    --build, --update: a tool's image   --prune: remove leftovers\n"
    "          --doctor: diagnose the set-up   -h --help   -v --version\n";

int verb_help(struct command *command, struct err *err)
{
    (void)err;
    printf("%s`man dbox` has more. Your tools and profiles are in %s\n", help,
           path_short(command->host.tree));
    return 0;
}

int verb_version(struct command *command, struct err *err)
{
    (void)command, (void)err;
    puts("dbox " DBOX_VERSION);
    return 0;
}
