/* --on-alert. Recorders write their alerts to a pipe, and a process of ours runs the command for
 * each, so the job itself never forks or waits. */
#pragma once

#include <stdbool.h>

/* Sets STORMLOG_ALERT_PIPE for the job. Commands get the environment as it is before that. Returns
 * a descriptor for on_alert_finish. */
int on_alert_start(const char *command);

/* The alerts that have been sent still get their commands. With `patient`, waits a while for those
 * to end. */
void on_alert_finish(int line, bool patient);
