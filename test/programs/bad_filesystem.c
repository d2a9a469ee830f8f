/* Preloaded after the recorder, this makes the filesystem under stormlog-out misbehave.
 *
 *   FILESYSTEM=network     it is NFS
 *   FILESYSTEM=read-only   nothing can be made there
 *   FILESYSTEM=full        it has no room while a file named "trouble" exists
 *   FILESYSTEM=stalled     writes wait while that file exists */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

static bool is(const char *mode, const char *path)
{
    const char *chosen = getenv("FILESYSTEM");
    return chosen && !strcmp(chosen, mode) && strstr(path, "stormlog-out");
}

static bool is_in_trouble(const char *mode, int descriptor)
{
    char link[64];
    char path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && is(mode, path) &&
           access("trouble", F_OK) == 0;
}

int statfs(const char *path, struct statfs *filesystem)
{
    int result = syscall(SYS_statfs, path, filesystem);
    if (is("network", path))
        filesystem->f_type = 0x6969;
    return result;
}

int mkdir(const char *path, mode_t mode)
{
    if (!is("read-only", path))
        return mkdirat(AT_FDCWD, path, mode);
    errno = EROFS;
    return -1;
}

int posix_fallocate(int descriptor, off_t offset, off_t size_bytes)
{
    if (is_in_trouble("full", descriptor))
        return ENOSPC;
    return ftruncate(descriptor, offset + size_bytes) ? errno : 0;
}

ssize_t write(int descriptor, const void *data, size_t size_bytes)
{
    while (is_in_trouble("stalled", descriptor))
        usleep(10000);
    if (!is_in_trouble("full", descriptor))
        return syscall(SYS_write, descriptor, data, size_bytes);
    if (size_bytes > 100) /* part of it still fits */
        return syscall(SYS_write, descriptor, data, size_bytes / 2);
    errno = ENOSPC;
    return -1;
}
