/* Things that programs do and that an interposer can break. The argument names one. Each prints
 * what it sees, and must print the same with and without the preload. */
#include "tensors.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static char *program;

/* Enough to make the recorder write several times, and then to let it. */
static void keep_busy(void)
{
    tensor_churn(100000);
    usleep(100000);
}

static void keep_errors(void)
{
    dlopen("/no/such/library.so", RTLD_NOW);
    for (int call = 0; call < 100000; call++) {
        errno = 0;
        void *tensor = tensor_new(1);
        int after_new = errno;
        errno = ERANGE;
        tensor_free(tensor);
        if (after_new != EDOM || errno != ERANGE)
            printf("errno changed in call %d\n", call);
    }
    printf("%s\n", dlerror());
}

static void close_descriptors(void)
{
    enum {
        FILES = 800
    }; /* more than the number that the recorder moves its own to */
    tensor_new(1);
    printf("first free descriptor: %d\n", dup(0));
    closefrom(3);
    for (int file = 0; file < FILES; file++)
        open("own-file", O_CREAT | O_WRONLY | O_APPEND, 0600);
    keep_busy();
    struct stat status;
    int still_open = 0;
    for (int descriptor = 3; descriptor < 3 + FILES; descriptor++)
        still_open += fstat(descriptor, &status) == 0 && status.st_size == 0;
    printf("%d files are open and empty\n", still_open);
}

static void change_directory(void)
{
    printf("%d\n", chdir("/"));
    keep_busy();
}

static void take_signals(void)
{
    sigset_t set;
    tensor_new(1);
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    sigaddset(&set, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    for (int round = 0; round < 100; round++) {
        int number;
        kill(getpid(), round % 2 ? SIGUSR1 : SIGTERM); /* fatal on any thread that takes it */
        usleep(100);
        sigwait(&set, &number);
    }
    for (int number = 1; number < SIGRTMIN; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler != SIG_DFL)
            printf("signal %d has a handler\n", number);
    }
    puts("all signals arrived");
}

static void leave_from_handler(int number)
{
    _exit(number);
}

static void exit_in_handler(void)
{
    tensor_new(1);
    signal(SIGALRM, leave_from_handler);
    ualarm(20000, 0);
    tensor_churn(UINT64_MAX);
}

static void *allocate_later(void *unused)
{
    keep_busy();
    puts("the last thread is done");
    return unused;
}

static void exit_main_thread(void)
{
    pthread_t thread;
    tensor_new(1);
    pthread_create(&thread, NULL, allocate_later, NULL);
    pthread_exit(NULL);
}

static void *churn_for_ever(void *unused)
{
    for (;;) {
        tensor_churn(10);
        pthread_testcancel();
    }
    return unused;
}

static void fork_among_threads(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, churn_for_ever, NULL);
    int failures = 0;
    for (int child = 0; child < 50; child++) {
        int status;
        pid_t pid = fork();
        if (pid == 0) {
            alarm(20); /* a child that inherits a held lock must not hang the test */
            tensor_churn(10);
            exit(0);
        }
        waitpid(pid, &status, 0);
        failures += status != 0;
    }
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    tensor_new(12345);
    printf("%d children failed\n", failures);
}

static void use_vfork(void)
{
    tensor_new(1);
    if (vfork() == 0) { /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        execl("/no/such/program", "program", NULL);
        _exit(127);
    }
    wait(NULL);
    tensor_new(2);
}

static void become_another(void)
{
    char *environment[] = {"WORD=kept", NULL};
    tensor_new(1);
    int result = execlp("no-such-program", "program", NULL);
    printf("%d %s\n", result, strerror(errno));
    fflush(stdout);
    execle("/bin/sh", "sh", "-c", "echo $0 $1 $WORD", "one", "two", NULL, environment);
}

static void start_child(void)
{
    tensor_new(1);
    if (chdir("/") == 0 && fork() == 0)
        execv(program, (char *[]){program, "change_directory", NULL});
    wait(NULL);
}

#define HABIT(function)     \
    {                       \
#function, function \
    }

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } HABITS[] = {
        HABIT(keep_errors),        HABIT(close_descriptors), HABIT(change_directory),
        HABIT(take_signals),       HABIT(exit_in_handler),   HABIT(exit_main_thread),
        HABIT(fork_among_threads), HABIT(use_vfork),         HABIT(become_another),
        HABIT(start_child),
    };
    program = arguments[0];
    for (size_t index = 0; index < sizeof HABITS / sizeof *HABITS; index++) {
        if (!strcmp(HABITS[index].name, arguments[count - 1])) {
            HABITS[index].run();
            return 0;
        }
    }
    return 2;
}
