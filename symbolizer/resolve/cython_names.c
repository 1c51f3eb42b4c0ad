/*
 * Cython writes __pyx_KIND_, then LENGTH NAME _ for each enclosing scope, then the function's name.
 * That of a `def` function follows a serial number, which the first body (pf) in a scope lacks.
 */
#include "symbolizer/resolve/cython_names.h"

#include <ctype.h>

#define LAMBDA "__pyx_lambda_funcdef_"
#define CLOSURE "__pyx_scope_struct_"
#define MOST_LENGTH 16384

struct kind {
    const char *prefix;
    enum cython_layer layer;
    const char *method; /* What a slot adds to the name of its class or property. */
};

/* The first that fits wins. */
static const struct kind kinds[] = {
    {"__pyx_pw_", CYTHON_WRAPPER, ""},
    {"__pyx_pf_", CYTHON_DEF, ""},
    {"__pyx_gb_", CYTHON_DEF, ""},
    {"__pyx_f_", CYTHON_CDEF, ""},
    {"__pyx_getprop_", CYTHON_SLOT, ".__get__"},
    {"__pyx_setprop_", CYTHON_SLOT, ".__set__"},
    {"__pyx_tp_descr_get_", CYTHON_SLOT, ".__get__"},
    {"__pyx_tp_descr_set_", CYTHON_SLOT, ".__set__"},
    {"__pyx_tp_vectorcall_", CYTHON_SLOT, ""},
    {"__pyx_tp_new_vectorcall_", CYTHON_WRAPPER, ".__new__"},
    {"__pyx_tp_new__initialisation_", CYTHON_DEF, ".__new__"},
    {"__pyx_tp_richcompare_", CYTHON_SLOT, ".__richcmp__"},
    {"__pyx_tp_getattro_", CYTHON_SLOT, ".__getattr__"},
    {"__pyx_tp_setattro_", CYTHON_SLOT, ".__setattr__"},
    {"__pyx_mp_subscript_", CYTHON_SLOT, ".__getitem__"},
    {"__pyx_sq_item_", CYTHON_SLOT, ".__getitem__"},
    {"__pyx_mp_ass_subscript_", CYTHON_SLOT, ".__setitem__"},
    {"__pyx_sq_ass_item_", CYTHON_SLOT, ".__setitem__"},
    {"__pyx_nb_subtract_", CYTHON_SLOT, ".__sub__"},
    {"__pyx_nb_multiply_", CYTHON_SLOT, ".__mul__"},
    {"__pyx_nb_matrix_multiply_", CYTHON_SLOT, ".__matmul__"},
    {"__pyx_nb_true_divide_", CYTHON_SLOT, ".__truediv__"},
    {"__pyx_nb_floor_divide_", CYTHON_SLOT, ".__floordiv__"},
    {"__pyx_nb_remainder_", CYTHON_SLOT, ".__mod__"},
    {"__pyx_nb_power_", CYTHON_SLOT, ".__pow__"},
    /* The other slots are named like their methods. */
    {"__pyx_tp_", CYTHON_SLOT, NULL},
    {"__pyx_nb_", CYTHON_SLOT, NULL},
    {"__pyx_mp_", CYTHON_SLOT, NULL},
    {"__pyx_sq_", CYTHON_SLOT, NULL},
};

/* What follows the prefix, or null. */
static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* Reads a decimal number that does not start with 0. Yields 0 if there is none. */
static size_t read_number(const char **text)
{
    size_t number = 0;
    if (**text == '0')
        return 0;
    for (; isdigit((unsigned char)**text) && number < MOST_LENGTH; (*text)++)
        number = number * 10 + (size_t)(**text - '0');
    return number;
}

/* `3get_item` in a body's symbol is a scope and its first function, or a serial and a name. */
static bool is_last_scope(const char *scopes, const char *word, size_t length,
                          const struct interner *symbols)
{
    AUTO_BUFFER struct buffer wrapper = {0};
    const char *name = word + length + 1;
    buffer_printf(&wrapper, "__pyx_pw_%.*s1%s", (int)(name - scopes), scopes, name);
    return isupper((unsigned char)word[0]) ||
           interner_find(symbols, wrapper.data, wrapper.size) != INTERNER_NONE ||
           (word[0] == '_' && isupper((unsigned char)word[1])) || strcmp(name, "__get__") == 0;
}

/* Returns the function's own name. */
static const char *put_scopes(struct buffer *out, const char *scopes, enum cython_layer layer,
                              const struct interner *symbols)
{
    const char *rest = scopes;
    bool has_serials = layer == CYTHON_WRAPPER || layer == CYTHON_DEF;
    for (size_t length, count = 0; (length = read_number(&rest)); rest += length + 1, count++) {
        if (strnlen(rest, length + 2) < length + 2 || rest[length] != '_')
            break;
        if (has_serials && count && !isdigit((unsigned char)rest[length + 1]) &&
            (layer == CYTHON_WRAPPER || !is_last_scope(scopes, rest, length, symbols)))
            break;
        buffer_put(out, rest, length);
        buffer_put_u8(out, '.');
    }
    return rest;
}

/* A closure's variables live in a class named CLOSURE SERIAL _ FUNCTION. Null for other names. */
static const char *function_of_closure(const char *name)
{
    const char *rest = after(name, CLOSURE);
    return rest ? after(rest + strspn(rest, "0123456789"), "_") : NULL;
}

static enum cython_layer put_kind(struct buffer *out, const struct kind *kind, const char *rest,
                                  const struct interner *symbols)
{
    size_t start = out->size;
    size_t slot_length = kind->method ? 0 : strcspn(rest, "123456789");
    bool is_method = kind->method && !kind->method[0];
    const char *name =
        put_scopes(out, rest + slot_length, is_method ? kind->layer : CYTHON_SLOT, symbols);
    if (out->size == start)
        return CYTHON_NONE;
    name = after(name, LAMBDA) ? "lambda" : name;
    const char *helper = strstr(name, "_maybe_call_slot");
    const char *enclosing = function_of_closure(name);
    if (enclosing)
        buffer_printf(out, "%s.<closure>", enclosing);
    else
        buffer_put(out, name, helper && !is_method ? (size_t)(helper - name) : strlen(name));
    if (kind->method)
        buffer_put_string(out, kind->method);
    else
        buffer_printf(out, ".__%.*s_", (int)slot_length, rest);
    return helper ? CYTHON_WRAPPER : kind->layer;
}

bool cython_is_relay(const char *symbol)
{
    return after(symbol, "__Pyx_Call") && strstr(symbol, "AsVectorcall");
}

enum cython_layer cython_put_name(struct buffer *out, const char *symbol,
                                  const struct interner *symbols)
{
    const char *rest;
    if (!after(symbol, "__pyx_"))
        return CYTHON_NONE;
    if ((rest = after(symbol, "__pyx_pymod_exec_"))) {
        buffer_printf(out, "%s.<module>", rest);
        return CYTHON_DEF;
    }
    if (after(symbol, LAMBDA)) {
        buffer_put_string(out, "lambda");
        return CYTHON_DEF;
    }
    /* A variant of a function with fused types has a prefix, and its wrapper has the whole. */
    const char *fused = strstr(symbol, "__pyx_fuse_");
    const char *variant = fused ? strstr(fused + 1, "__pyx_") : NULL;
    for (size_t i = 0; i < ARRAY_COUNT(kinds); i++) {
        if (!(rest = after(variant ? variant : symbol, kinds[i].prefix)))
            continue;
        enum cython_layer layer = put_kind(out, &kinds[i], rest, symbols);
        if (!layer || !variant || fused == symbol)
            return layer;
        return after(symbol, "__pyx_pw_") ? CYTHON_WRAPPER : CYTHON_DEF;
    }
    return CYTHON_NONE;
}
