/* Opens what the Python stormlog package wrote: JSON, JSONL and CSV telemetry, sink directories,
 * OOM dumps and diagnose bundles. Their samples become ordinary recordings, which live in memory
 * until the tool exits and carry the fact `imported`. */
#pragma once

#include "import/series.h"
#include "store/catalog.h"

/* Takes a file or a folder. Returns whether it was the package's, even if it could not be read:
 * the importer's `skipped` then says why. */
bool import_read(struct importer *importer, const char *path);

/* Adds all that was read to the catalog, and frees the importer. */
void import_finish(struct importer *importer, struct catalog *catalog);

/* For a tool that builds its catalog again: adds every recording that has been imported. */
void import_add_again(struct catalog *catalog);
