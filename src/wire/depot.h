/*
 * What dbox asks of a depot: `dbox-inside depot`, in a container that has dbox's volumes on another
 * machine. Each dbox brings its own, so this is no stored format. What lies in the volumes is.
 *
 * A request is a letter; a path below /depot, an id, a mode and a size, each as text with a zero
 * after it; and so many bytes. An answer is a complaint and a size, in the same way, and so many
 * bytes. After one complaint, the depot does nothing more but repeat it.
 */
#pragma once

#define DEPOT_ROOT "/depot"
#define DEPOT_PROFILE "profile"
#define DEPOT_WORKSPACE "workspace"
#define DEPOT_SLOTS DEPOT_PROFILE "/slots"
#define DEPOT_FILES DEPOT_WORKSPACE "/files"

enum { DEPOT_ID_LEN = 32, DEPOT_DEPTH_LIMIT = 100 };

enum depot_request {
    /* These get no answer. */
    DEPOT_STORE =
        'B', /* an object: a file, a link's target, or "MODE ID NAME" for all in a folder */
    DEPOT_COPY = 'O',   /* from an object to the path, unless that is a folder already */
    DEPOT_LINK = 'K',   /* the same by hard links, for what no tool can write */
    DEPOT_WRITE = 'W',  /* the bytes, as a file or a link */
    DEPOT_MAKE = 'M',   /* an empty file or folder, unless there is one */
    DEPOT_REMOVE = 'R', /* with all that is in it */
    DEPOT_COMMIT = 'C', /* the host has all that it has listed and got of the workspace */

    DEPOT_SYNC = 'Y',  /* nothing */
    DEPOT_NAMES = 'N', /* those in a folder */
    DEPOT_LACKS = 'H', /* for each id in the bytes, '1' if that object is missing and else '0' */
    DEPOT_LIST = 'L',  /* "MODE CHANGED SIZE NAME" for all in a folder of the workspace */
    DEPOT_GET = 'G',   /* a file or a link's target; the size is -1 if there is none */
    DEPOT_PROBE = 'P', /* each "ADDRESS:PORT" of the cluster's own that it can connect to */
};
