/* Guesses from its form whether a text holds a credential. */
#include "project/project.h"

#include <regex.h>

#define KEYS                                                                                       \
    "(gh[pousr]_|github_pat_|glpat-|xox[abp]-|sk-(ant|proj)-|npm_)[a-z0-9-]{16}"                   \
    "|PRIVATE KEY-----[[:space:]\\n]+[a-z0-9+/]{40}"

static const char credentials[] =
    "https?://[^/@[:space:]$]+@"                         /* a token in a URL's place for the user */
    "|[a-z0-9_.-]+:[^/@:[:space:]$]+@[a-z0-9]"           /* a password before a host */
    "|(-u|--user) +[\"']?[a-z0-9_.@-]+:[^[:space:]$]{3}" /* the same for curl */
    "|(bearer|basic|token) +[a-z0-9+/_.=-]{16}"          /* an Authorization header */
    "|(password|passwd|token|secret|_auth|api_?key)(_[a-z_]*key)?[\"']? *[=:] "
    "*[\"']?[a-z0-9+/_.@-]{3}"
    "|" KEYS;

/* Compiling a pattern costs a millisecond, so that is put off until a text could match. */
static bool matches(regex_t **compiled, const char *pattern, const char *text)
{
    if (strlen(text) < 20 && !strpbrk(text, "=:@"))
        return false;
    if (!*compiled && (!(*compiled = malloc(sizeof(regex_t))) ||
                       regcomp(*compiled, pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB) != 0))
        abort();
    return regexec(*compiled, text, 0, NULL, 0) == 0;
}

/* Looks only for API tokens and private keys. Use it for prose. */
bool holds_key(const char *text)
{
    static regex_t *compiled;

    return matches(&compiled, KEYS, text);
}

/* Also looks for passwords in URLs, headers and settings. */
bool holds_credential(const char *text)
{
    static regex_t *compiled;

    return matches(&compiled, credentials, text);
}

/* Some registries take their token as a part of the address. */
bool holds_token_in_path(const char *text)
{
    static regex_t *compiled;

    return matches(&compiled, "://[^/]*(/[^[:space:]]*)?[/=]([a-z_-]*[0-9]){2}[a-z0-9_-]{12}",
                   text);
}
