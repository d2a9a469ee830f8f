#include "analysis/holder.h"

#include "format/files.h"
#include "replay/source.h"
#include "store/memory.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_LINES = 60
};

/* What follows one of these in a statement is kept. */
static const char *const STORES[] = {".append(", ".extend(", ".add(", ".put(", " += ", "] = "};

/* What follows a name and makes a copy or a number of it, and calls that do the same. */
static const char *const COPYING_SUFFIXES[] = {".item(", ".tolist(", ".numpy(",
                                               ".cpu(",  ".clone(",  ".shape",
                                               ".size(", ".numel(",  ".backward("};
static const char *const COPYING_CALLS[] = {"float(", "int(", "len(", "np.asarray(", "np.array("};

static bool is_name_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte & 0x80;
}

static bool has_any(const char *text, const char *const *needles, size_t count)
{
    for (size_t index = 0; index < count; index++)
        if (strstr(text, needles[index]))
            return true;
    return false;
}

static bool is_copied(const char *text)
{
    return has_any(text, COPYING_SUFFIXES, COUNT_OF(COPYING_SUFFIXES)) ||
           has_any(text, COPYING_CALLS, COUNT_OF(COPYING_CALLS));
}

static bool mentions(const char *text, const struct array *names)
{
    if (is_copied(text))
        return false;
    array_each (char *, name, names)
        for (const char *at = text; (at = strstr(at, *name)); at++)
            if ((at == text || !(is_name_byte(at[-1]) || strchr(".\"'", at[-1]))) &&
                !is_name_byte(at[strlen(*name)]))
                return true;
    return false;
}

static const char *stored_part(const char *statement)
{
    for (size_t index = 0; index < COUNT_OF(STORES); index++) {
        const char *store = strstr(statement, STORES[index]);
        if (store)
            return store + strlen(STORES[index]);
    }
    return NULL;
}

/* The right side of `a, b = ...`, or NULL for any other statement. */
static const char *assigned_part(const char *statement)
{
    const char *at = statement;
    while (is_name_byte(*at) || *at == ' ' || *at == ',' || *at == '.')
        at++;
    return at > statement && at[0] == '=' && at[1] != '=' ? at + 1 : NULL;
}

static void add_targets(struct array *names, const char *statement)
{
    for (const char *at = statement + strspn(statement, " ,"); *at != '=';) {
        int length = strcspn(at, " ,=");
        lines_add(names, "%.*s", length, at);
        at += length;
        at += strspn(at, " ,");
    }
}

static bool ends_function(const char *statement)
{
    return starts_with(statement, "def ") || starts_with(statement, "async def ") ||
           starts_with(statement, "class ") || starts_with(statement, "@");
}

enum flow {
    FLOW_LOST,
    FLOW_STORED,
    FLOW_RETURNED,
};

/* A copy that this line makes is the block itself, but a number is not. */
static bool ends_in_number(const char *statement)
{
    return strstr(statement, ".item(") || strstr(statement, ".tolist(");
}

static enum flow flow_of_first(const char *statement, struct array *names)
{
    const char *stored = stored_part(statement);
    if (ends_in_number(statement))
        return FLOW_LOST;
    if (stored || starts_with(statement, "return "))
        return stored ? FLOW_STORED : FLOW_RETURNED;
    if (assigned_part(statement))
        add_targets(names, statement);
    return FLOW_LOST;
}

static enum flow flow_of_later(const char *statement, struct array *names)
{
    const char *stored = stored_part(statement);
    const char *assigned = assigned_part(statement);
    if (stored && mentions(stored, names))
        return FLOW_STORED;
    if (starts_with(statement, "return ") && mentions(statement, names))
        return FLOW_RETURNED;
    if (assigned && mentions(assigned, names))
        add_targets(names, statement);
    return FLOW_LOST;
}

/* Follows the first line's result through assignments, to `*offset` lines further on. */
static enum flow follow(const char *text, bool is_module, uint32_t *offset)
{
    struct array names = ARRAY_OF(char *);
    enum flow flow = FLOW_LOST;
    for (uint32_t number = 0; number < MOST_LINES && *text && flow == FLOW_LOST; number++) {
        size_t indent = strspn(text, " \t");
        char *statement = must(strndup(text + indent, strcspn(text + indent, "#\r\n")));
        bool is_over = number && (!names.count || ends_function(statement) ||
                                  (!indent && *statement && !is_module));
        if (!is_over)
            flow = (number ? flow_of_later : flow_of_first)(statement, &names);
        free(statement);
        *offset = number;
        text = is_over ? "" : source_seek(text, 2);
    }
    names_free(&names);
    return flow;
}

struct frame *likely_holder(struct frames *frames, const struct frame *line,
                            const struct array *facts)
{
    struct array text = ARRAY_OF(char);
    struct frame *holder = NULL;
    for (enum flow flow = FLOW_RETURNED; line && flow == FLOW_RETURNED; line = line->parent) {
        uint32_t offset = 0;
        if (line->owner != FRAME_USER)
            continue;
        flow = line->language == LANGUAGE_PYTHON && source_load(line, facts, &text)
                   ? follow(source_seek(text.items, line->line),
                            !strcmp(line->function, "<module>"), &offset)
                   : FLOW_LOST;
        if (flow == FLOW_STORED)
            holder = frames_sibling(frames, line, line->line + offset);
    }
    array_free(&text);
    return holder;
}
