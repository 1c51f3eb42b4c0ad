#include "convert/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

void pattern_list_deinit(struct pattern_list *list)
{
    vector_for_each (code, &list->codes)
        pcre2_code_free(*code);
    vector_deinit(&list->codes);
    pcre2_match_data_free(TAKE(list->match));
}

static struct error *library_error(int code)
{
    PCRE2_UCHAR message[256];
    pcre2_get_error_message(code, message, sizeof(message));
    return error_new("%s", (const char *)message);
}

struct error *pattern_list_add(struct pattern_list *list, const char *option, const char *pattern)
{
    if (!list->match)
        list->match = pcre2_match_data_create(1, NULL);
    if (!list->match || !vector_reserve(&list->codes, list->codes.count + 1))
        return error_no_memory();
    int failure;
    PCRE2_SIZE offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED,
                                     PCRE2_UTF | PCRE2_UCP, &failure, &offset, NULL);
    if (!code)
        return error_wrap(library_error(failure), "%s takes a regular expression, and '%s' is none",
                          option, pattern);
    list->codes.items[list->codes.count++] = code;
    return NULL;
}

struct error *pattern_list_search(const struct pattern_list *list, const char *text,
                                  bool *found_ret)
{
    *found_ret = false;
    for (size_t i = 0; i < list->codes.count && !*found_ret; i++) {
        int result = pcre2_match(list->codes.items[i], (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0,
                                 0, list->match, NULL);
        if (result < 0 && result != PCRE2_ERROR_NOMATCH)
            return error_wrap(library_error(result), "cannot match the regular expression");
        *found_ret = result >= 0;
    }
    return NULL;
}
