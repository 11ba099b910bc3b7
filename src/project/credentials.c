/* Tells text that holds a credential from text that does not, as far as its looks can tell. */
#include "project/project.h"

#include <regex.h>
#include <stdlib.h>

static const char looks[] =
    "https?://[^/@[:space:]$]+@"                /* a token in a URL's place for the user */
    "|://[^/@:[:space:]]+:[^/@[:space:]$]+@"    /* a password in any URL */
    "|(bearer|basic|token) +[a-z0-9+/_.=-]{16}" /* an Authorization header */
    "|(password|passwd|token|secret|_auth|api_?key)[\"']? *[=:] *[\"']?[a-z0-9+/_.-]{3}"
    "|(gh[pousr]_|github_pat_|glpat-|xox[abp]-|sk-ant-|npm_)[a-z0-9-]{16}"
    "|PRIVATE KEY-----";

bool holds_credential(const char *text)
{
    static regex_t compiled;
    static bool is_compiled;

    /* Most values are short words, and compiling the pattern costs a millisecond. */
    if (strlen(text) < 20 && !strpbrk(text, "=:@"))
        return false;
    if (!is_compiled && regcomp(&compiled, looks, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0)
        abort();
    is_compiled = true;
    return regexec(&compiled, text, 0, NULL, 0) == 0;
}
