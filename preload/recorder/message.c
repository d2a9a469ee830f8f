#include "recorder/message.h"

#include "recorder/config.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void write_without_sigpipe(const char *line, size_t length)
{
    sigset_t pipe_only;
    sigset_t before;
    sigset_t pending;
    sigemptyset(&pipe_only);
    sigaddset(&pipe_only, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_only, &before);
    sigpending(&pending);
    /* Raw calls, because the C library's are cancellation points. */
    if (syscall(SYS_write, STDERR_FILENO, line, length) < 0 && errno == EPIPE &&
        !sigismember(&pending, SIGPIPE))
        syscall(SYS_rt_sigtimedwait, &pipe_only, NULL, &(struct timespec){0}, _NSIG / 8);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void message_print(const char *format, ...)
{
    if (config()->quiet)
        return;
    char line[1024] = "stormlog: ";
    size_t length = strlen(line);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + length, sizeof line - length - 1, format, arguments);
    va_end(arguments);
    for (; line[length]; length++)
        if ((unsigned char)line[length] < ' ' || line[length] == '\x7f')
            line[length] = '?';
    line[length++] = '\n';
    write_without_sigpipe(line, length);
}

bool message_first_about(enum trouble trouble)
{
    static bool mentioned[TROUBLE_COUNT];
    return !__atomic_exchange_n(&mentioned[trouble], true, __ATOMIC_RELAXED);
}

const char *trouble_key(enum trouble trouble)
{
    static const char *const KEYS[TROUBLE_COUNT] = {
        [TROUBLE_OUTPUT] = "trouble.output",     [TROUBLE_PYTHON] = "trouble.python",
        [TROUBLE_UNWINDER] = "trouble.unwinder", [TROUBLE_TORCH] = "trouble.pytorch",
        [TROUBLE_DRIVER] = "trouble.cuda",       [TROUBLE_HIP] = "trouble.hip",
        [TROUBLE_CUPTI] = "trouble.cupti",       [TROUBLE_TENSORFLOW] = "trouble.tensorflow",
        [TROUBLE_XLA] = "trouble.xla",           [TROUBLE_WATCHDOG] = "trouble.watchdog",
    };
    return KEYS[trouble];
}
