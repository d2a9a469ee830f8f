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

static bool mentions(const char *text, const struct array *names)
{
    if (has_any(text, COPYING_SUFFIXES, COUNT_OF(COPYING_SUFFIXES)) ||
        has_any(text, COPYING_CALLS, COUNT_OF(COPYING_CALLS)))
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

/* Follows the result through assignments. Returns how many lines on it is stored, or 0. */
static uint32_t lines_to_store(const char *text, bool is_module)
{
    struct array names = ARRAY_OF(char *);
    uint32_t found = 0;
    for (uint32_t offset = 0; offset < MOST_LINES && *text && !found; offset++) {
        size_t indent = strspn(text, " \t");
        char *statement = must(strndup(text + indent, strcspn(text + indent, "#\r\n")));
        const char *stored = stored_part(statement);
        const char *assigned = assigned_part(statement);
        bool is_over = offset ? ends_function(statement) || (!indent && *statement && !is_module)
                              : stored || !assigned;
        if (!is_over && stored && mentions(stored, &names))
            found = offset;
        else if (!is_over && assigned && (!offset || mentions(assigned, &names)))
            add_targets(&names, statement);
        free(statement);
        text = is_over ? "" : source_seek(text, 2);
    }
    names_free(&names);
    return found;
}

struct frame *likely_holder(struct frames *frames, const struct frame *line,
                            const struct array *facts)
{
    struct array text = ARRAY_OF(char);
    uint32_t offset = 0;
    if (line && line->language == LANGUAGE_PYTHON && source_load(line, facts, &text))
        offset = lines_to_store(source_seek(text.items, line->line),
                                !strcmp(line->function, "<module>"));
    array_free(&text);
    return offset ? frames_sibling(frames, line, line->line + offset) : NULL;
}
