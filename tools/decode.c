#include "common/selection.h"
#include "output/events.h"
#include "output/names.h"

#include <string.h>

static struct selection selection;
static const char *from;
static const char *to;
static const char *device;
static const char *stacks;
static const char *summaries;

static const struct cli CLI = {
    "[OPTIONS] [PATH...]",
    "Print a session's events, one process after another.",
    (const struct cli_option[]){
        {"from", 0, "TIME", "only events from this time on", &from},
        {"to", 0, "TIME", "only events up to this time", &to},
        {"device", 0, "DEVICE", "only events of this device: cuda:N, N or cpu", &device},
        {"stacks", 0, NULL, "give each event's whole stack", &stacks},
        {"summaries", 0, NULL, "print the stored bytes by site over time instead", &summaries},
        SELECTION_OPTIONS(selection, "text|jsonl|csv"),
        {0},
    },
};

struct decoder {
    const struct event_format *format;
    struct event_printer printer;
    uint64_t from_us;
    pool_id device; /* any pool on it */
};

static pool_id parse_device(const char *text)
{
    if (!strcasecmp(text, "cpu"))
        return pool_of(ALLOCATOR_CUDA, MEMORY_HOST, 0);
    bool has_name = !strncasecmp(text, "cuda:", 5) || !strncasecmp(text, "hip:", 4);
    const char *number = has_name ? strchr(text, ':') + 1 : text;
    if (!*number || number[strspn(number, "0123456789")] ||
        cli_count("--device", number) > UINT8_MAX)
        cli_fail(EXIT_USAGE, "--device %s: not a device such as cuda:0 or cpu", text);
    return pool_of(ALLOCATOR_CUDA, MEMORY_DEVICE, cli_count("--device", number));
}

static void print_event(void *context, const struct state *state, const struct event *event)
{
    struct decoder *decoder = context;
    if (event->time_us < decoder->from_us)
        return;
    struct sited_event sited = event_with_site(decoder->printer.frames, state, event);
    if (decoder->device && !(sited.event.pool && pools_compete(sited.event.pool, decoder->device)))
        return;
    decoder->format->print(&decoder->printer, &sited);
    if (ferror(decoder->printer.out))
        cli_close_output(decoder->printer.out, selection.output);
}

/* Returns whether any of it could be read. */
static bool decode_process(struct decoder *decoder, struct process *process, uint64_t to_us)
{
    struct frames frames;
    frames_init(&frames, &selection.symbols);
    decoder->printer.process = process;
    decoder->printer.frames = &frames;
    struct replay_plan plan = {.until_us = to_us, .context = decoder};
    *(summaries ? &plan.on_summary : &plan.on_event) = print_event;
    struct state state;
    struct coverage coverage;
    replay_process(process, &plan, &state, &coverage);
    decoder->printer.frames = NULL;
    warn_about(process, &coverage.notes);
    names_free(&coverage.notes);
    state_free(&state);
    frames_free(&frames);
    return coverage.usable;
}

int main(int count, char **arguments)
{
    int first = cli_parse(&CLI, count, arguments);
    struct decoder decoder = {
        .format = event_format_find(cli_choice("--format", selection.format, "text|jsonl|csv")),
        .device = device ? parse_device(device) : 0,
    };
    selection_load(&selection, count - first, arguments + first);
    selection_choose(&selection);
    decoder.from_us = from ? selection_time(&selection, "--from", from) : 0;
    uint64_t to_us = to ? selection_time(&selection, "--to", to) : 0;
    if (to && to_us < decoder.from_us)
        cli_fail(EXIT_USAGE, "--to %s is before --from %s", to, from);

    decoder.printer = (struct event_printer){cli_open_output(selection.output), stacks,
                                             selection.session->start_us};
    if (decoder.format->start)
        decoder.format->start(&decoder.printer);
    bool usable = false;
    array_each (struct process *, process, &selection.processes)
        usable |= decode_process(&decoder, *process, to_us);
    cli_close_output(decoder.printer.out, selection.output);
    if (!usable)
        cli_fail(EXIT_INVALID_INPUT, "session %s: nothing of it can be read",
                 selection.session->id);
    selection_free(&selection);
    return EXIT_DONE;
}
