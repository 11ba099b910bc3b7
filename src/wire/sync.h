/*
 * The protocol between dbox and the sync container, which runs `dbox-inside depot` with dbox's
 * volumes on another machine. Each dbox brings its own dbox-inside, so the protocol may change; the
 * layout of the volumes may not.
 *
 * A request is a letter, four texts that each end in a zero (a path below SYNC_ROOT, an id, a mode
 * and a size), and then that many bytes. An answer is two such texts (an error, which is empty on
 * success, and a size) and then that many bytes. After an error, every answer repeats it.
 */
#pragma once

#include "wire/tree.h"

#define SYNC_ROOT "/depot"
#define SYNC_PROFILE "profile"
#define SYNC_WORKSPACE "workspace"
#define SYNC_SLOTS SYNC_PROFILE "/slots"
#define SYNC_FILES SYNC_WORKSPACE "/files"

/* In a listing, the mode of a folder with a CACHEDIR.TAG has this bit. */
enum { SYNC_TAGGED = S_ISVTX };

enum sync_request {
    /* These get no answer. */
    SYNC_STORE = 'B',  /* add an object: a file, a link's target, or a folder's tree */
    SYNC_COPY = 'O',   /* copy an object to the path, unless a folder is there already */
    SYNC_LINK = 'K',   /* the same with hard links, for files that no tool can write */
    SYNC_WRITE = 'W',  /* write the bytes to the path, as a file or a symlink */
    SYNC_MAKE = 'M',   /* make an empty file or folder, unless there is one */
    SYNC_REMOVE = 'R', /* remove the path and all below it */
    SYNC_UNLINK = 'U', /* remove a file, or a folder if it is empty */
    SYNC_COMMIT = 'C', /* record that the host has saved all that it listed and fetched */

    /* These are answered with: */
    SYNC_SYNC = 'Y',  /* no bytes, once all earlier requests are done */
    SYNC_NAMES = 'N', /* the names in a folder */
    SYNC_LACKS = 'H', /* for each id in the bytes, '1' if that object is missing and else '0' */
    SYNC_LIST = 'L',  /* "MODE CHANGED SIZE NAME" for each entry in a folder of the workspace */
    SYNC_GET = 'G',   /* a file or a link's target; the size is -1 if there is none */
    SYNC_PROBE = 'P', /* each "ADDRESS:PORT" of the cluster's own services that it can reach */
};
