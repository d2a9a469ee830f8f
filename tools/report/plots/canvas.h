/* What the plots draw with: the page's colours, text, and axes. Lengths are CSS pixels. */
#pragma once

#include "output/names.h"

#include <cairo/cairo.h>

enum {
    PLOT_WIDTH = 1100,
    MARGIN = 24,
    TITLE_HEIGHT = 60,
    LINE_HEIGHT = 20,
};

/* Colours are 0xRRGGBB. */
struct theme {
    uint32_t paper;
    uint32_t ink;
    uint32_t faint_ink;
    uint32_t grid;
    uint32_t rest; /* of what has no band of its own */
    uint32_t alarm;
};

extern const struct theme LIGHT_THEME;
extern const struct theme DARK_THEME;
extern const uint32_t BAND_COLOURS[];

struct canvas {
    cairo_t *cairo;
    const struct theme *theme;
};

struct box {
    double left;
    double top;
    double width;
    double height;
};

enum alignment {
    ALIGN_LEFT,
    ALIGN_CENTRE,
    ALIGN_RIGHT
};

struct text_style {
    uint32_t colour;
    enum alignment alignment;
    double most_width; /* longer text is cut; 0 for no limit */
    bool is_title;
};

void canvas_colour(const struct canvas *canvas, uint32_t colour);
void canvas_fill(const struct canvas *canvas, struct box box, uint32_t colour);

/* Strokes the current path. A `dash` of 0 is a solid line. */
void canvas_stroke(const struct canvas *canvas, uint32_t colour, double width, double dash);

/* `middle` is that of the line. Returns the text's width. */
double canvas_text(const struct canvas *canvas, double anchor, double middle,
                   struct text_style style, const char *text);

/* Takes the top TITLE_HEIGHT of a plot. */
void canvas_title(const struct canvas *canvas, const char *title, const char *subtitle);

/* Labels below the box, in time since the session began. */
void canvas_time_axis(const struct canvas *canvas, struct box box, double from_us, double to_us);

/* Grid lines across the box, and labels to its left. */
void canvas_size_axis(const struct canvas *canvas, struct box box, double top_bytes);
