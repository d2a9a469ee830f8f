/* The detectors that look at how a caching allocator uses its memory. */
#pragma once

#include "analysis/detector.h"

static const struct detector NO_DETECTOR = {0};

#define CACHE_DETECTORS &NO_DETECTOR
