#include "decode/export.h"

#include "common/cli.h"

FILE *export_output(struct export_job *job)
{
    if (!job->out)
        job->out = cli_open_output(job->path);
    if (ferror(job->out))
        cli_close_output(job->out, job->path);
    return job->out;
}
