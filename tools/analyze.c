#include "common/selection.h"
#include "common/what_if.h"
#include "output/report_json.h"
#include "output/report_text.h"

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

int main(int count, char **arguments)
{
    int first = cli_parse(&CLI, count, arguments);
    bool as_json = !strcmp(cli_choice("--format", selection.format, "text|json"), "json");
    size_t most_sites = top ? cli_count("--top", top) : as_json ? SIZE_MAX : DEFAULT_TEXT_SITES;
    selection_load(&selection, count - first, arguments + first);
    selection_choose(&selection);
    if (what_if)
        return what_if_run(&selection, what_if, as_json);

    struct report report;
    uint64_t until_us = at ? selection_time(&selection, "--at", at) : 0;
    selection_report(&selection, (struct report_scope){.until_us = until_us}, &report);
    FILE *out = cli_open_output(selection.output);
    if (as_json)
        json_print(out, report_json(&report, most_sites));
    else
        print_report(out, &report, most_sites);
    cli_close_output(out, selection.output);
    report_free(&report);
    selection_free(&selection);
    return EXIT_DONE;
}
