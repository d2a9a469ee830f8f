/* Preloaded, this gives a process the host name in FAKE_HOST, and a clock FAKE_SKEW seconds ahead.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

int uname(struct utsname *name)
{
    long result = syscall(SYS_uname, name);
    const char *host = getenv("FAKE_HOST");
    if (host)
        snprintf(name->nodename, sizeof name->nodename, "%s", host);
    return (int)result;
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    long result = syscall(SYS_clock_gettime, clock_id, tp);
    const char *skew = getenv("FAKE_SKEW");
    if (skew && clock_id == CLOCK_REALTIME)
        tp->tv_sec += atol(skew);
    return (int)result;
}
