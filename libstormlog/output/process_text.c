#include "output/process_text.h"

#include "format/size.h"
#include "output/ledger_text.h"
#include "output/site_text.h"
#include "output/spans_text.h"
#include "output/text.h"

static void print_pool(FILE *out, const struct report *report, const struct process_report *process,
                       const struct pool_report *pool, size_t most_sites)
{
    const struct pool *counters = &pool->counters;
    enum memory memory = pool_memory(counters->id);
    bool is_plain = memory == MEMORY_DEVICE || memory == MEMORY_HOST;
    const char *name = device_fact(&process->facts, counters->id, "name");
    text_print(out, "\n  %s%s%s on %s%s%s: %s allocation%s\n", allocator_name(counters->id),
               is_plain ? "" : " ", is_plain ? "" : memory_name(counters->id),
               device_label(counters->id).text, name ? ", " : "", name ? name : "",
               count_label(counters->allocations).text, counters->allocations == 1 ? "" : "s");
    struct label reserved = label_format(", reserved %s", SIZE_TEXT(counters->reserved_bytes));
    struct label peak_reserved =
        label_format(", reserved at most %s", SIZE_TEXT(counters->peak_reserved_bytes));
    struct label position = pool->knows_peak_position
                                ? position_label(&pool->peak_position, &process->shape)
                                : (struct label){""};
    text_print(out, "    peak %s after %s%s%s%s\n", SIZE_TEXT(counters->peak_bytes),
               duration_label(report->session->start_us, counters->peak_time_us).text,
               position.text[0] ? " " : "", position.text,
               counters->caches ? peak_reserved.text : "");
    struct label parts = categories_label(pool->peak_categories, CATEGORY_COUNT);
    if (parts.text[0])
        text_print_wrapped(out, "     ", parts.text);
    print_sites(out, process, &pool->peak_sites, most_sites, counters->peak_bytes, 6);
    struct label moment =
        report->until_us
            ? label_format("after %s",
                           duration_label(report->session->start_us, report->until_us).text)
        : process->process->status == STATUS_RUNNING ? label_format("now")
                                                     : label_format("at the end");
    text_print(out, "    live %s %s%s\n", SIZE_TEXT(counters->live_bytes), moment.text,
               counters->caches ? reserved.text : "");
    if (report->until_us)
        print_sites(out, process, &pool->live_sites, most_sites, counters->live_bytes, 6);
}

static void print_loop(FILE *out, const struct process_report *process)
{
    const struct loop *loop = &process->shape.loop;
    if (!process->steps) {
        text_print(out, "  No loop found, so nothing can be said of growth from step to step.\n");
        return;
    }
    text_print(out, "  %s%s %sstep%s%s%s\n", process->shape.is_partial ? "About " : "",
               count_label(process->steps).text, loop->trains ? "training " : "",
               process->steps == 1 ? "" : "s", loop->frame ? ", each through " : "",
               loop->frame ? place_label(process->loop_site.frame, &process->facts).text : "");
}

void print_process(FILE *out, const struct report *report, const struct process_report *process,
                   size_t most_sites)
{
    text_print(out, "\nProcess: %s; %s; %s events%s\n", process_label(process->process).text,
               ending_label(process->process).text, count_label(process->totals.events).text,
               process->exact ? "" : "; figures are not exact");
    print_loop(out, process);
    array_each (const struct pool_report, pool, &process->pools)
        print_pool(out, report, process, pool, most_sites);
    print_spans(out, process, &process->spans, most_sites);
    array_each (const struct ledger, ledger, &process->ledgers) {
        if (pool_is_host(ledger->place))
            print_host_ledger(out, ledger, &process->host, 2);
        else
            print_device_ledger(out, report, process, ledger, "", 2);
    }
}
