/* Perl-style regular expressions, any one of which may match. A zeroed list is empty. */
#pragma once

#include "formats/base/error.h"
#include "formats/base/vector.h"

struct pattern_list {
    VECTOR(struct pcre2_real_code_8 *) codes;
    struct pcre2_real_match_data_8 *match;
};

void pattern_list_deinit(struct pattern_list *list);

/* `option` is for messages. */
MUST_USE struct error *pattern_list_add(struct pattern_list *list, const char *option,
                                        const char *pattern);

/* Whether a pattern is found in the UTF-8 text. Fails if the search takes too many steps. */
MUST_USE struct error *pattern_list_search(const struct pattern_list *list, const char *text,
                                           bool *found_ret);
