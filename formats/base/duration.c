#include "formats/base/duration.h"

#include <string.h>

static const struct {
    const char *suffix;
    double ns;
} units[] = {
    {"", 1e9},   {"us", 1e3},   {"ms", 1e6},   {"s", 1e9},
    {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9},
};

#define LONGEST_NS (3650 * 86400e9)

struct error *duration_parse(const char *text, uint64_t *ns_ret)
{
    char *suffix;
    double number = strtod(text, &suffix);
    /* strtod also takes signs, "inf" and hexadecimal. */
    if (suffix > text && suffix == text + strspn(text, "0123456789.")) {
        suffix += strspn(suffix, " ");
        for (size_t i = 0; i < ARRAY_COUNT(units); i++) {
            if (strcmp(suffix, units[i].suffix) != 0)
                continue;
            if (number * units[i].ns > LONGEST_NS)
                return error_new("'%s' is over the limit of ten years", text);
            *ns_ret = (uint64_t)(number * units[i].ns + 0.5);
            return NULL;
        }
    }
    return error_new("'%s' is not a time such as 30, 1.5s, 500ms or 2m", text);
}
