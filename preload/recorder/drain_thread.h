/* The drain's thread. It takes no signals, and every wait for it is bounded. */
#pragma once

#include "recorder/drain.h"

/* Starts the thread, which opens the drain. The files are made there so that a hung filesystem
 * cannot hold the job. Returns false, having said why, if there will be no recording. */
bool drain_thread_start(struct drain *drain);

void drain_thread_wake(void);

/* Ends the thread for now, and returns whether it has gone. */
bool drain_thread_park(void);
bool drain_thread_resume(void);

/* Has the thread close the drain, and returns whether it has. Safe in a signal handler. */
bool drain_thread_finish(void);

/* After pthread_exit on the main thread, a process lives until its last thread ends. From this
 * call on, ours watches for being the last. */
void drain_thread_note_main_exit(void);
bool drain_thread_saw_main_exit(void);
