#include "analysis/report.h"

#include "analysis/host_kill.h"
#include "analysis/oom.h"

static int compare_ooms(const void *left_item, const void *right_item)
{
    const struct oom_report *left = left_item;
    const struct oom_report *right = right_item;
    int order = compare_numbers(left->event.time_us, right->event.time_us);
    return order ? order : compare_numbers(left->number, right->number);
}

void report_build(struct report *report, const struct session *session,
                  const struct report_scope *scope, struct symbols *symbols)
{
    *report = (struct report){session, scope->until_us, ARRAY_OF(struct process_report *),
                              ARRAY_OF(struct oom_report), ARRAY_OF(struct finding *)};
    struct array suspects = ARRAY_OF(struct oom_report);
    array_each (struct process *, process, scope->processes) {
        struct process_report *result =
            process_report_build(*process, scope, symbols, &report->ooms, &suspects);
        array_append(&report->processes, &result, 1);
        array_each (struct finding, finding, &result->findings)
            array_append(&report->findings, &finding, 1);
    }
    host_kills_judge(report, &suspects);
    array_sort(&report->ooms, compare_ooms);
    findings_rank(&report->findings);
}

void report_free(struct report *report)
{
    array_each (struct oom_report, oom, &report->ooms)
        oom_free(oom);
    array_each (struct process_report *, process, &report->processes)
        process_report_free(*process);
    array_free(&report->findings);
    array_free(&report->ooms);
    array_free(&report->processes);
}

const struct oom_report *report_first_fatal(const struct report *report)
{
    array_each (const struct oom_report, oom, &report->ooms)
        if (oom->fate != FATE_SURVIVED)
            return oom;
    return NULL;
}
