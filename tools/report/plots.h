/* SVG and PNG plots. plots/ draws them with cairo; a build without it has no_plots/ instead. */
#pragma once

#include "report/gallery.h"

#include <stdio.h>

enum stacking {
    STACK_BY_EITHER, /* whichever tells more */
    STACK_BY_CATEGORY,
    STACK_BY_SITE,
};

struct plot_options {
    bool as_png;
    bool is_dark;
    enum stacking stacking;
    /* Which plots the picture has, from the top: */
    bool timeline;
    bool comparison;
    bool heatmap;
};

bool plots_are_built(void);

/* Returns NULL, or why it failed. */
const char *plots_write(FILE *out, const struct gallery *gallery,
                        const struct plot_options *options);
