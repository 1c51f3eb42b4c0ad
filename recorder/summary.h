/* What rec says when a recording ends. */
#pragma once

#include "recorder/options.h"
#include "recorder/sampler/channel.h"

void summary_print(const struct options *options, const struct channel *channel,
                   const struct writer_totals *totals);
