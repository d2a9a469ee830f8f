/* What a job calls its own moments and stretches. A label is an operation frame on top of its
 * event's stack: `function` is the label, and `file` is one of these words, which are stored. */
#pragma once

#define LABEL_OF_MARK "mark"
#define LABEL_OF_PHASE "phase"
#define LABEL_OF_TEST "pytest test"

/* With its NUL. A test's node ID holds its parameters, and those can be long. */
enum {
    LABEL_BYTES = 1024
};
