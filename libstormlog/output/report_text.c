#include "output/report_text.h"

#include "format/size.h"
#include "output/ledger_text.h"
#include "output/site_text.h"
#include "output/text.h"
#include "output/verdict_text.h"

void print_session_heading(FILE *out, const struct session *session)
{
    text_print(out, "Session %s: %s; started %s, ran %s\n", session->id,
               status_name(session->status), time_label(session->start_us).text,
               duration_label(session->start_us, session->end_us).text);
    const struct process *first = *(struct process **)array_at(&session->processes, 0);
    const char *command = facts_text(&first->facts, "command");
    if (command)
        text_print(out, "  %.200s\n", command);
}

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
    text_print(out, "    peak %s after %s%s\n", SIZE_TEXT(counters->peak_bytes),
               duration_label(report->session->start_us, counters->peak_time_us).text,
               counters->caches ? peak_reserved.text : "");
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

static bool used_a_device(const struct process_report *process)
{
    array_each (const struct pool_report, pool, &process->pools)
        if (!pool_is_host(pool->counters.id))
            return true;
    return false;
}

static uint64_t largest_peak(const struct process_report *process)
{
    uint64_t peak_bytes = 0;
    array_each (const struct pool_report, pool, &process->pools)
        peak_bytes = MAX_OF(peak_bytes, pool->counters.peak_bytes);
    return peak_bytes;
}

/* A DataLoader's workers would bury the job, so those smaller than it share one line. */
static bool is_minor(const struct process_report *process, uint64_t job_peak_bytes)
{
    return process_is_worker(process->process) && !used_a_device(process) &&
           !process->totals.ooms && largest_peak(process) < job_peak_bytes;
}

void print_report(FILE *out, const struct report *report, size_t most_sites)
{
    print_session_heading(out, report->session);
    if (report->ooms.count) {
        text_print(out, "\nOut of memory (stormlog-oom explains)\n");
        print_oom_list(out, report);
    }
    uint64_t job_peak_bytes = 0;
    array_each (struct process_report *, process, &report->processes)
        if (!process_is_worker((*process)->process))
            job_peak_bytes = MAX_OF(job_peak_bytes, largest_peak(*process));

    size_t minor_count = 0;
    uint64_t minor_peak_bytes = 0;
    array_each (struct process_report *, item, &report->processes) {
        const struct process_report *process = *item;
        if (is_minor(process, job_peak_bytes)) {
            minor_count++;
            minor_peak_bytes = MAX_OF(minor_peak_bytes, largest_peak(process));
            continue;
        }
        text_print(out, "\nProcess: %s; %s; %s events%s\n", process_label(process->process).text,
                   ending_label(process->process).text, count_label(process->totals.events).text,
                   process->exact ? "" : "; figures are not exact");
        array_each (const struct pool_report, pool, &process->pools)
            print_pool(out, report, process, pool, most_sites);
        array_each (const struct ledger, ledger, &process->ledgers) {
            if (pool_is_host(ledger->place))
                print_host_ledger(out, ledger, &process->host, 2);
            else
                print_device_ledger(out, report, process, ledger, 2);
        }
    }
    if (minor_count)
        text_print(out,
                   "\n%zu worker%s used only the host, each %s at most (--process shows one)\n",
                   minor_count, minor_count == 1 ? "" : "s", SIZE_TEXT(minor_peak_bytes));
}
