/* What rec says when a recording ends. */
#pragma once

#include "recorder/options.h"
#include "recorder/sampler/channel.h"

void summary_print(const struct options *options, const struct channel *channel,
                   const struct writer_totals *totals);

/* Whether the command failed so soon that its own message is what the user needs to see. */
bool summary_failed_at_once(const struct os_exit *exit, const struct writer_totals *totals);
