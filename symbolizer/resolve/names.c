#include "symbolizer/resolve/names.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

size_t name_stem_length(const char *symbol)
{
    static const char *const pieces[] = {".cold",        ".part", ".isra",       ".constprop",
                                         ".lto_priv",    ".llvm", ".localalias", ".__uniq",
                                         ".specialized", ".warm"};
    const char *version = strchr(symbol, '@');
    bool has_version = version && version > symbol && strcmp(version, "@plt") != 0;
    size_t length = has_version ? (size_t)(version - symbol) : strlen(symbol);
    for (size_t at = 1; at < length; at++) {
        for (size_t i = 0; symbol[at] == '.' && i < ARRAY_COUNT(pieces); i++) {
            size_t end = at + strlen(pieces[i]);
            if (starts_with(symbol + at, pieces[i]) && (end == length || symbol[end] == '.'))
                return at;
        }
    }
    return length;
}

bool name_is_part(const char *symbol)
{
    return strstr(symbol, ".part.") != NULL;
}

bool name_is_mangled(const char *symbol)
{
    return starts_with(symbol, "_Z") || starts_with(symbol, "_R");
}

struct demangling {
    struct buffer *out;
    size_t limit;
    jmp_buf too_long;
};

/* Back-references let a short symbol expand without bound, and only a jump stops libiberty. */
static void take_text(const char *text, size_t size, void *context)
{
    struct demangling *demangling = context;
    if (demangling->out->size + size > demangling->limit || demangling->out->failed)
        longjmp(demangling->too_long, 1);
    buffer_put(demangling->out, text, size);
}

static bool try_demanglers(struct demangling *demangling, const char *symbol, int options)
{
    size_t start = demangling->out->size;
    if (setjmp(demangling->too_long))
        return false;
    /* Rust's older symbols are valid C++ too, which would show their hash. */
    if (rust_demangle_callback(symbol, options, take_text, demangling))
        return true;
    demangling->out->size = start;
    return cplus_demangle_v3_callback(symbol, options, take_text, demangling);
}

static bool put_demangled(struct buffer *out, const char *symbol, int options)
{
    if (!name_is_mangled(symbol))
        return false;
    size_t start = out->size;
    size_t length = strcspn(symbol, "@");
    AUTO_BUFFER struct buffer bare = {0};
    buffer_put(&bare, symbol, length);
    struct demangling demangling = {.out = out, .limit = start + MAX_DEMANGLED_BYTES};
    bool is_done = try_demanglers(&demangling, buffer_string(&bare), options);
    if (is_done)
        buffer_put_string(out, symbol + length);
    else
        out->size = start;
    return is_done;
}

/* Reads a decimal number that does not start with 0. Yields 0 if there is none. */
static size_t read_number(const char **text)
{
    size_t number = 0;
    if (**text == '0')
        return 0;
    for (; isdigit((unsigned char)**text) && number < MAX_DEMANGLED_BYTES; (*text)++)
        number = number * 10 + (size_t)(**text - '0');
    return number;
}

/*
 * Cython writes __pyx_KIND_, then LENGTH NAME _ for each enclosing scope, then the function's name.
 * That of a `def` function follows a serial number, which the first body (pf) in a scope lacks.
 */
static bool put_cython(struct buffer *out, const char *symbol)
{
    static const char *const kinds[] = {"__pyx_pf_", "__pyx_pw_", "__pyx_f_", "__pyx_gb_"};
    if (starts_with(symbol, "__pyx_fuse_")) {
        symbol += strlen("__pyx_fuse_");
        symbol = strstr(symbol, "__pyx_");
    }
    const char *rest = NULL;
    for (size_t i = 0; symbol && i < ARRAY_COUNT(kinds); i++) {
        if (starts_with(symbol, kinds[i]))
            rest = symbol + strlen(kinds[i]);
    }
    size_t start = out->size;
    bool has_serials = rest && !starts_with(symbol, "__pyx_f_");
    for (size_t length; rest && (length = read_number(&rest)); rest += length + 1) {
        if (strnlen(rest, length + 2) < length + 2 || rest[length] != '_')
            break;
        /* `3get_item` is a serial and a name, unless it can only be the module or a class. */
        bool is_sure = !has_serials || out->size == start ||
                       isdigit((unsigned char)rest[length + 1]) ||
                       (starts_with(symbol, "__pyx_pf_") && isupper((unsigned char)rest[0]));
        if (!is_sure)
            break;
        buffer_put(out, rest, length);
        buffer_put_u8(out, '.');
    }
    if (out->size == start)
        return false;
    buffer_put_string(out, rest);
    return true;
}

void name_put_readable(struct buffer *out, const char *stem)
{
    AUTO_BUFFER struct buffer plain = {0};
    if (!put_demangled(&plain, stem, DMGL_ANSI))
        buffer_put_string(&plain, stem);
    if (!put_cython(out, buffer_string(&plain)))
        buffer_put(out, plain.data, plain.size);
    out->failed |= plain.failed;
}

void name_put_signature(struct buffer *out, const char *symbol)
{
    if (!put_demangled(out, symbol, DMGL_ANSI | DMGL_PARAMS))
        buffer_put_string(out, symbol);
}
