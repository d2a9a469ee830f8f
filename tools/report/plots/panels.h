/* The three plots. Each draws from the top left, PLOT_WIDTH wide, and returns its height. */
#pragma once

#include "report/plots.h"
#include "report/plots/canvas.h"

double draw_timeline(const struct canvas *canvas, const struct gallery *gallery,
                     enum stacking stacking);

/* The two runs of a diff, or else the functions and the phases of one. */
double draw_comparison(const struct canvas *canvas, const struct gallery *gallery);

double draw_heatmap(const struct canvas *canvas, const struct gallery *gallery);
