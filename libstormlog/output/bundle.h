/* A bundle: a folder with one OOM's verdict and the segments around it, which every tool opens on
 * any machine. */
#pragma once

#include "analysis/report.h"
#include "format/files.h"

/* Beside the OOM's process, in its session's folder; empty if the recording is itself a bundle or
 * a loose copy. */
struct path bundle_default_path(const struct report *report, const struct oom_report *oom);

/* Returns 0, also when this OOM's bundle is there already; or -errno, leaving nothing behind. */
int bundle_write(const char *path, const struct report *report, const struct oom_report *oom,
                 const struct symbols *symbols);

/* Holds the bundles of a session's folder to their caps. */
void bundles_prune(const char *session_directory);
