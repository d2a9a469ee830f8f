#include "report/plots.h"

bool plots_are_built(void)
{
    return false;
}

const char *plots_write(FILE *out, const struct gallery *gallery,
                        const struct plot_options *options)
{
    (void)out;
    (void)gallery;
    (void)options;
    return "built without cairo";
}
