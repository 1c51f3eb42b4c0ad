#include "symbolizer/lookup/names.h"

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

/* numba gives each function two ABI tags, of which the first is `v` and a serial number. */
bool name_is_numba(const char *symbol)
{
    for (const char *tag = symbol; starts_with(symbol, "_ZN") && (tag = strchr(tag, 'B')); tag++) {
        size_t length = (size_t)(tag[1] - '0');
        if (length >= 2 && length <= 9 && tag[2] == 'v' &&
            strspn(tag + 3, "0123456789") == length - 1 && tag[2 + length] == 'B')
            return true;
    }
    return false;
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

static bool put_numba(struct buffer *out, const char *symbol)
{
    static const char *const spellings[][2] = {{"__main__::", ""},
                                               {"::", "."},
                                               {"_3clocals_3e", "<locals>"},
                                               {"_3clambda_3e", "<lambda>"}};
    AUTO_BUFFER struct buffer demangled = {0};
    if (!name_is_numba(symbol) || !put_demangled(&demangled, symbol, DMGL_ANSI))
        return false;
    for (const char *rest = buffer_string(&demangled); *rest && !starts_with(rest, "[abi:");) {
        size_t i = 0;
        while (i < ARRAY_COUNT(spellings) && !starts_with(rest, spellings[i][0]))
            i++;
        if (i == ARRAY_COUNT(spellings)) {
            buffer_put_u8(out, (uint8_t)*rest++);
        } else {
            buffer_put_string(out, spellings[i][1]);
            rest += strlen(spellings[i][0]);
        }
    }
    return true;
}

void name_put_readable(struct buffer *out, const char *stem)
{
    if (!put_numba(out, stem) && !put_demangled(out, stem, DMGL_ANSI))
        buffer_put_string(out, stem);
}

void name_put_signature(struct buffer *out, const char *symbol)
{
    if (!put_demangled(out, symbol, DMGL_ANSI | DMGL_PARAMS))
        buffer_put_string(out, symbol);
}
