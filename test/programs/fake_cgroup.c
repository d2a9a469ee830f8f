/* Preloaded after the recorder, this answers for /proc/self/cgroup and /proc/self/mountinfo with
 * the files of those names in the current directory. */
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/types.h>

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (!strcmp(path, "/proc/self/cgroup") || !strcmp(path, "/proc/self/mountinfo"))
        path = strrchr(path, '/') + 1;
    return openat(AT_FDCWD, path, flags, mode);
}
