/*
 * Preloaded into virtiofsd, to which the guest passes its locks: every lock is granted, and none is
 * taken. On Docker Desktop that happens now and then (docker/for-mac, issue 7004), and here always.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdarg.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

int flock(int fd, int operation)
{
    (void)fd;
    (void)operation;
    return 0;
}

int fcntl64(int fd, int command, ...)
{
    va_list rest;

    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (command == F_OFD_GETLK)
        ((struct flock *)argument)->l_type = F_UNLCK;
    if (command == F_OFD_GETLK || command == F_OFD_SETLK)
        return 0;
    return (int)syscall(SYS_fcntl, fd, command, argument);
}
