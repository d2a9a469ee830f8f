#include "common/selection.h"
#include "output/report_json.h"
#include "output/report_text.h"
#include "output/text.h"
#include "output/what_if.h"

#include <string.h>

enum {
    DEFAULT_TEXT_SITES = 8
};

static struct selection selection;
static const char *at;
static const char *top;
static const char *what_if;

static const struct cli CLI = {
    "[OPTIONS] [PATH...]",
    "Show each pool's live, peak and reserved memory, and the lines that own the peak.",
    (const struct cli_option[]){
        {"at", 0, "TIME", "stop there, and show the lines that own what is live", &at},
        {"top", 0, "N", "show this many lines for each pool (text: 8; JSON: all)", &top},
        {"what-if", 0, "CONDITIONS", "replay under, say, expandable_segments:True,capacity:40GiB",
         &what_if},
        SELECTION_OPTIONS(selection, "text|json"),
        {0},
    },
};

static void check_conditions(void)
{
    char *mistake = what_if ? cache_settings_change(&(struct cache_settings){0}, what_if) : NULL;
    if (mistake)
        cli_fail(EXIT_USAGE, "--what-if: %s", mistake);
    if (what_if && at)
        cli_fail(EXIT_USAGE, "--what-if replays the whole recording, and takes no --at");
}

static struct array replay_pools(const struct report *report)
{
    struct array replays = ARRAY_OF(struct what_if);
    array_each (struct process_report *, process, &report->processes)
        array_each (const struct pool_report, pool, &(*process)->pools)
            if (what_if && pool_is_pytorch_device(pool->counters.id))
                *(struct what_if *)must(array_push(&replays)) =
                    what_if_judge(*process, pool, &report->ooms, what_if);
    if (what_if && !replays.count)
        cli_fail(EXIT_INVALID_INPUT, "--what-if models PyTorch's caching allocator, and this "
                                     "session did not use it on a GPU");
    return replays;
}

static json_t *with_replays(json_t *object, const struct array *replays)
{
    if (!what_if)
        return object;
    json_t *pools = json_array();
    array_each (const struct what_if, replay, replays)
        json_array_append_new(pools, what_if_json(replay));
    put(object, "what_if",
        json_pack("{s:o,s:o}", "conditions", json_text(what_if), "pools", pools));
    return object;
}

static void print_replays(FILE *out, const struct report *report, const struct array *replays)
{
    print_session_heading(out, report->session);
    text_print(out, "\nWhat if: %s\n", what_if);
    array_each (const struct what_if, replay, replays)
        print_what_if(out, report, replay);
}

int main(int count, char **arguments)
{
    int first = cli_parse(&CLI, count, arguments);
    bool as_json = !strcmp(cli_choice("--format", selection.format, "text|json"), "json");
    size_t most_sites = top ? cli_count("--top", top) : as_json ? SIZE_MAX : DEFAULT_TEXT_SITES;
    check_conditions();
    selection_load(&selection, count - first, arguments + first);
    selection_choose(&selection);

    struct report report;
    uint64_t until_us = at ? selection_time(&selection, "--at", at) : 0;
    selection_report(&selection, (struct report_scope){.until_us = until_us}, &report);
    struct array replays = replay_pools(&report);
    FILE *out = cli_open_output(selection.output);
    if (as_json)
        json_print(out, with_replays(report_json(&report, most_sites), &replays));
    else if (what_if)
        print_replays(out, &report, &replays);
    else
        print_report(out, &report, most_sites);
    cli_close_output(out, selection.output);
    array_free(&replays);
    report_free(&report);
    selection_free(&selection);
    return EXIT_DONE;
}
