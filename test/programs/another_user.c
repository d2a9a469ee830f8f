/* Preloaded after the recorder, this makes it take itself for a user who owns no file here. */
#include <unistd.h>

uid_t geteuid(void)
{
    return 12345;
}
