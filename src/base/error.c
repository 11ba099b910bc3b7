/* Errors as values: what failed, where, and what to do. */
#include "base/base.h"

void err_set(struct err *err, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    *err = (struct err){.message = vfmt(format, args)};
    va_end(args);
}

void err_set_errno(struct err *err, const char *format, ...)
{
    const char *reason = strerror(errno);
    bool is_full = errno == ENOSPC || errno == EDQUOT;
    va_list args;

    va_start(args, format);
    *err = (struct err){.message = fmt("%s: %s", vfmt(format, args), reason)};
    va_end(args);
    if (is_full)
        err->hint = "free some space on that disk, and try again";
}

/* Replaces the hint if the typo is close to a known name. */
void err_suggest(struct err *err, struct list known, const char *typo)
{
    const char *nearest = list_nearest(known, typo);

    if (nearest)
        err->hint = fmt("did you mean '%s'?", nearest);
}

const char *origin_text(struct origin origin)
{
    return origin.line ? fmt("%s:%d", origin.file, origin.line) : origin.file;
}
