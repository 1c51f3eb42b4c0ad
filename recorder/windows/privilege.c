/* The sampler and the writer share one access token, and the sampler needs all of it. */
#include "recorder/privilege.h"

void privilege_keep_only(unsigned needs)
{
    (void)needs;
}

bool privilege_reads_all_files(void)
{
    return false;
}
