/* C++ vtables, found by the name in their type information, so that a library need export nothing.
 * A slot's index counts from the first virtual function. */
#pragma once

#include "system/image.h"

/* Calls `visit` with each class of the image that has virtual functions. The name is mangled. */
void vtable_scan(const struct image *image,
                 void (*visit)(const char *type_name, void **slots, void *context), void *context);

int vtable_slot_count(void *const *slots);

enum {
    VTABLE_MOST_WRAPPERS = 12
};

/* A patched vtable. One wrapper serves many, and finds its way on through the object. */
struct patched_vtable {
    void **slots;
    const void *meaning;                   /* the patcher's own */
    void *originals[VTABLE_MOST_WRAPPERS]; /* numbered by the patcher */
};

/* NULL when there is no room for more. */
struct patched_vtable *vtable_adopt(void **slots, const void *meaning);

bool vtable_wrap(struct patched_vtable *vtable, int number, int slot, void *wrapper);

/* For a wrapper: the vtable that it was called through. */
const struct patched_vtable *vtable_of(const void *object);
