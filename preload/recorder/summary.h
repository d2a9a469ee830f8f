/* A summary: each pool's bytes and the largest sites at one moment. A few in each segment give
 * the course of a long run without a replay. */
#pragma once

#include "format/state.h"

/* Replaces the batch's content. */
void summary_build(const struct state *state, struct batch *batch);
