#include "output/site_text.h"

#include "format/size.h"
#include "output/table.h"
#include "output/text.h"
#include "store/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MOST_SOURCE_BYTES = 4 << 20,
    SOURCE_COLUMNS = 72
};

/* A recording names these files, so only ones that look like source are opened. */
static bool is_source_name(const char *file)
{
    static const char *const SUFFIXES[] = {".py", ".c",   ".cc", ".cpp", ".cxx",
                                           ".cu", ".cuh", ".h",  ".hpp"};
    for (size_t index = 0; index < COUNT_OF(SUFFIXES); index++)
        if (ends_with(file, SUFFIXES[index]))
            return true;
    return false;
}

static struct label trimmed(const char *line)
{
    static const char BYTE_ORDER_MARK[] = "\xef\xbb\xbf";
    line += starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    line += strspn(line, " \t");
    int length = strcspn(line, "\r\n");
    bool cut = length > SOURCE_COLUMNS;
    for (length = MIN_OF(length, SOURCE_COLUMNS); length && (line[length] & 0xc0) == 0x80;)
        length--;
    struct label label = label_format("%.*s%s", length, line, cut ? "..." : "");
    for (char *tab = label.text; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    return label;
}

struct label source_line(const struct frame *frame, const struct array *facts)
{
    struct label label = {""};
    const char *directory = facts_text(facts, "directory");
    if (!frame || !frame->line || !is_source_name(frame->file))
        return label;
    struct path path = frame->file[0] == '/' || !directory
                           ? path_format("%s", frame->file)
                           : path_format("%s/%s", directory, frame->file);
    struct stat status;
    struct array text = ARRAY_OF(char);
    if (stat(path.text, &status) == 0 &&
        status.st_mtim.tv_sec * 1000000LL + status.st_mtim.tv_nsec / 1000 <=
            facts_number(facts, "start_us", 0) &&
        file_load(path.text, MOST_SOURCE_BYTES, &text)) {
        const char *line = text.items;
        for (uint32_t number = 1; number < frame->line && *line; number++) {
            line += strcspn(line, "\r\n");
            line += starts_with(line, "\r\n") ? 2 : *line != '\0';
        }
        label = trimmed(line);
    }
    array_free(&text);
    return label;
}

static struct path operation_label(const struct frame *operation)
{
    return path_format("  in %.200s (%.200s)", operation->function, operation->file);
}

void print_sites(FILE *out, const struct process_report *process, const struct array *sites,
                 size_t most, uint64_t total_bytes, int indent)
{
    struct table table = TABLE_OF("rrl");
    uint64_t shown_bytes = 0;
    for (size_t index = 0; index < MIN_OF(sites->count, most); index++) {
        const struct site *site = array_at(sites, index);
        const struct frame *own = site->user_frame ? site->user_frame : site->frame;
        struct label source = source_line(own, &process->facts);
        shown_bytes += site->bytes;
        table_cell(&table, "%s", SIZE_TEXT(site->bytes));
        table_cell(&table, "%s block%s", count_label(site->blocks).text,
                   site->blocks == 1 ? " " : "s");
        if (own != site->frame) {
            table_cell(&table, "%s", place_label(site->frame, &process->facts).text);
            table_cell(&table, "%s", "");
            table_cell(&table, "%s", "");
        }
        table_cell(&table, "%s%s%s%s", own == site->frame ? "" : "  from ",
                   place_label(own, &process->facts).text, source.text[0] ? " | " : "",
                   source.text);
        if (site->operation)
            table_row(&table, "", "", operation_label(site->operation).text);
    }
    if (total_bytes > shown_bytes)
        table_row(&table, SIZE_TEXT(total_bytes - shown_bytes), "", "other lines");
    table_print(&table, out, indent);
}

void print_stack(FILE *out, struct process_report *process, struct frame *stack)
{
    struct array frames = ARRAY_OF(struct frame *);
    for (struct frame *frame = stack; frame; frame = frame->parent)
        *(struct frame **)must(array_push(&frames)) = frame;
    struct frame **items = frames.items;
    for (size_t index = frames.count; index-- > 0;) {
        size_t folded = 0;
        while (folded < index && items[index - folded]->owner == FRAME_INTERNAL)
            folded++;
        if (folded > 1) {
            text_print(out, "    (%zu frames of the framework and the runtime)\n", folded);
            index -= folded;
        }
        struct frame *frame = frames_resolve(&process->frames, items[index]);
        if (frame->language == LANGUAGE_OPERATION) {
            text_print(out, "%s\n", operation_label(frame).text);
            continue;
        }
        struct label source = source_line(frame, &process->facts);
        text_print(out, "  %s%s%s\n", place_label(frame, &process->facts).text,
                   source.text[0] ? " | " : "", source.text);
    }
    array_free(&frames);
}
