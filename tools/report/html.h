/* The HTML file: the style and the scripts of page/, and the data that they draw. */
#pragma once

#include "report/gallery.h"

#include <stdio.h>

/* Coarsens the gallery's timelines until the file is under 5 MB. */
void html_write(FILE *out, struct gallery *gallery);
