/*
 * What dbox asks of a depot: `dbox-inside depot`, in a container that has dbox's volumes on another
 * machine. Each dbox brings its own, so this is no stored format. What lies in the volumes is.
 *
 * A request is a letter; a path below /depot, an id, a mode and a size, each as text with a zero
 * after it; and so many bytes. An answer is a complaint and a size, in the same way, and so many
 * bytes. After one complaint, the depot does nothing more but repeat it.
 */
#pragma once

#define SYNC_ROOT "/depot"
#define SYNC_PROFILE "profile"
#define SYNC_WORKSPACE "workspace"
#define SYNC_SLOTS SYNC_PROFILE "/slots"
#define SYNC_FILES SYNC_WORKSPACE "/files"

enum { SYNC_ID_LEN = 32, SYNC_DEPTH_LIMIT = 100 };

enum sync_request {
    /* These get no answer. */
    SYNC_STORE =
        'B',         /* an object: a file, a link's target, or "MODE ID NAME" for all in a folder */
    SYNC_COPY = 'O', /* from an object to the path, unless that is a folder already */
    SYNC_LINK = 'K', /* the same by hard links, for what no tool can write */
    SYNC_WRITE = 'W',  /* the bytes, as a file or a link */
    SYNC_MAKE = 'M',   /* an empty file or folder, unless there is one */
    SYNC_REMOVE = 'R', /* with all that is in it */
    SYNC_COMMIT = 'C', /* the host has all that it has listed and got of the workspace */

    SYNC_SYNC = 'Y',  /* nothing */
    SYNC_NAMES = 'N', /* those in a folder */
    SYNC_LACKS = 'H', /* for each id in the bytes, '1' if that object is missing and else '0' */
    SYNC_LIST = 'L',  /* "MODE CHANGED SIZE NAME" for all in a folder of the workspace */
    SYNC_GET = 'G',   /* a file or a link's target; the size is -1 if there is none */
    SYNC_PROBE = 'P', /* each "ADDRESS:PORT" of the cluster's own that it can connect to */
};
