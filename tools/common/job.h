/* Runs a command as if it had been run directly. */
#pragma once

#include <sys/types.h>

struct job {
    pid_t pid;
    int wait_status;
};

/* Passes on the signals that are sent to us, until the command has ended. */
struct job job_run(char *const *command);

/* Ends this process as the job ended: with its status, or by its signal. */
__attribute__((noreturn)) void job_imitate_end(const struct job *job);
