/* In a training step, most of what a hook costs is waiting for code and data that the framework
 * has pushed out of the caches since the last event. So what every event uses is kept together. */
#pragma once

#define HOT __attribute__((hot))

/* For small variables that are seldom written. */
#define HOT_DATA __attribute__((section("hot_data")))

/* Keeps a rare path, and the registers that it needs, out of its caller. */
#define COLD __attribute__((cold, noinline))
