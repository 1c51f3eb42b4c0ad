#include "recorder/python/repr.h"

#include <inttypes.h>
#include <stdio.h>

#include "formats/base/text.h"
#include "recorder/python/dicts.h"
#include "recorder/python/values.h"

#define TYPE_FLAG_HEAP (1U << 9)
#define TYPE_FLAG_LIST (1U << 25)
#define TYPE_FLAG_TUPLE (1U << 26)
#define TYPE_FLAG_DICT (1U << 29)
#define DIGIT_BITS 30
#define MOST_DIGITS 4

/* How much is shown. No further item is begun once a value has taken ENOUGH_BYTES. */
#define MOST_CHARACTERS 80U
#define MOST_ITEMS 8U
#define MOST_NESTING 3U
#define ENOUGH_BYTES 160U

/* Of a hash table's entries, which may be empty. */
#define MOST_SEARCHED 4096U

__extension__ typedef unsigned __int128 magnitude;

struct printer {
    const struct reader *reader;
    struct buffer *out;
    size_t start;
    unsigned nesting;
};

/* False if it has more than MOST_DIGITS digits. */
static bool read_integer(const struct reader *reader, uint64_t object, magnitude *size_ret,
                         bool *is_negative_ret)
{
    /* From 3.12 the count of digits shares its word with the sign; before, it has the sign. */
    uint64_t word = object_word(reader, object, 0);
    bool is_tagged = reader->layout->chain >= CHAIN_BOTH;
    *is_negative_ret = is_tagged ? (word & 3) == 2 : (int64_t)word < 0;
    uint64_t count = is_tagged ? word >> 3 : (*is_negative_ret ? -word : word);
    uint32_t digits[MOST_DIGITS];
    if (count > MOST_DIGITS ||
        !target_read(&reader->target, object + (uint64_t)reader->layout->object_size + 8, digits,
                     count * sizeof(*digits)))
        return false;
    for (*size_ret = 0; count; count--)
        *size_ret = *size_ret << DIGIT_BITS | digits[count - 1];
    return true;
}

/* Each of these appends an object of its type, or nothing if it returns false. */

static bool put_none(struct printer *printer, uint64_t object)
{
    (void)object;
    buffer_put_string(printer->out, "None");
    return true;
}

static bool put_bool(struct printer *printer, uint64_t object)
{
    magnitude size;
    bool is_negative;
    if (!read_integer(printer->reader, object, &size, &is_negative))
        return false;
    buffer_put_string(printer->out, size ? "True" : "False");
    return true;
}

static bool put_int(struct printer *printer, uint64_t object)
{
    const uint64_t half = UINT64_C(10000000000000000000);
    magnitude size;
    bool is_negative;
    if (!read_integer(printer->reader, object, &size, &is_negative))
        return false;
    buffer_put_string(printer->out, is_negative ? "-" : "");
    if (size >= half)
        buffer_printf(printer->out, "%" PRIu64, (uint64_t)(size / half));
    buffer_printf(printer->out, "%0*" PRIu64, size >= half ? 19 : 1, (uint64_t)(size % half));
    return true;
}

/* With the fewest digits that give the number back. Returns whether it looks like an int. */
static bool put_double(struct printer *printer, uint64_t object, int index, bool with_sign)
{
    uint64_t bits = object_word(printer->reader, object, index);
    double number;
    memcpy(&number, &bits, sizeof(number));
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof(text), with_sign ? "%+.*g" : "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    buffer_put_string(printer->out, text);
    return !strpbrk(text, ".en");
}

static bool put_float(struct printer *printer, uint64_t object)
{
    buffer_put_string(printer->out, put_double(printer, object, 0, false) ? ".0" : "");
    return true;
}

static bool put_complex(struct printer *printer, uint64_t object)
{
    buffer_put_u8(printer->out, '(');
    put_double(printer, object, 0, false);
    put_double(printer, object, 1, true);
    buffer_put_string(printer->out, "j)");
    return true;
}

static void put_escaped(struct buffer *out, uint32_t character, bool is_text)
{
    static const char special[] = "\n\r\t\\'";
    const char *found = character && character < 0x80 ? strchr(special, (int)character) : NULL;
    if (found)
        buffer_printf(out, "\\%c", "nrt\\'"[found - special]);
    else if (character < ' ' || (character >= 0x7f && (!is_text || character < 0xa0)))
        buffer_printf(out, "\\x%02x", character);
    else if ((character >= 0xd800 && character <= 0xdfff) || character > 0x10ffff)
        buffer_printf(out, "\\u%04x", character);
    else
        text_put_character(out, character);
}

static bool put_quoted(struct printer *printer, struct sequence items, bool is_text,
                       const char *opening)
{
    uint8_t copy[MOST_CHARACTERS * 4];
    size_t count = MIN_OF(items.length, MOST_CHARACTERS);
    if (count && !target_read(&printer->reader->target, items.data, copy, count * items.item_size))
        return false;
    buffer_put_string(printer->out, opening);
    for (size_t i = 0; i < count; i++) {
        uint32_t character = 0;
        memcpy(&character, copy + i * items.item_size, items.item_size);
        put_escaped(printer->out, character, is_text);
    }
    buffer_put_u8(printer->out, '\'');
    if (count < items.length)
        buffer_printf(printer->out, "... (%" PRIu64 " %s)", items.length,
                      is_text ? "characters" : "bytes");
    return true;
}

static bool put_str(struct printer *printer, uint64_t object)
{
    struct sequence text;
    return string_locate(printer->reader, object, &text) && put_quoted(printer, text, true, "'");
}

static bool put_bytes(struct printer *printer, uint64_t object)
{
    struct sequence bytes;
    return bytes_locate(printer->reader, object, &bytes) && put_quoted(printer, bytes, false, "b'");
}

/* Its words are ob_size, ob_alloc, ob_bytes and ob_start. */
static bool put_bytearray(struct printer *printer, uint64_t object)
{
    struct sequence bytes = {object_word(printer->reader, object, 3),
                             object_word(printer->reader, object, 0), 1};
    if (!put_quoted(printer, bytes, false, "bytearray(b'"))
        return false;
    buffer_put_u8(printer->out, ')');
    return true;
}

static void put_object(struct printer *printer, uint64_t object);

static bool has_room(const struct printer *printer, uint64_t shown, uint64_t count)
{
    return shown < MIN_OF(count, MOST_ITEMS) && printer->nesting <= MOST_NESTING &&
           printer->out->size - printer->start < ENOUGH_BYTES;
}

static void put_item(struct printer *printer, uint64_t object, uint64_t *shown)
{
    buffer_put_string(printer->out, (*shown)++ ? ", " : "");
    put_object(printer, object);
}

static bool end_items(struct printer *printer, uint64_t shown, uint64_t count, const char *closing)
{
    if (shown < count)
        buffer_printf(printer->out, "%s... %" PRIu64 " more", shown ? ", " : "", count - shown);
    buffer_put_string(printer->out, closing);
    return true;
}

static bool put_array(struct printer *printer, struct sequence items, const char *opening,
                      const char *closing)
{
    uint64_t shown = 0;
    buffer_put_string(printer->out, opening);
    while (has_room(printer, shown, items.length))
        put_item(printer, target_follow(&printer->reader->target, items.data, (int)shown * 8),
                 &shown);
    return end_items(printer, shown, items.length, closing);
}

static bool put_tuple(struct printer *printer, uint64_t object)
{
    struct sequence items;
    return tuple_locate(printer->reader, object, &items) &&
           put_array(printer, items, "(", items.length == 1 ? ",)" : ")");
}

static bool put_list(struct printer *printer, uint64_t object)
{
    struct sequence items;
    return list_locate(printer->reader, object, &items) && put_array(printer, items, "[", "]");
}

/* Its words are fill, used, mask and table. An entry is a key and its hash; -1 once vacated. */
static bool put_set(struct printer *printer, uint64_t object)
{
    const struct reader *reader = printer->reader;
    uint64_t count = object_word(reader, object, 1);
    uint64_t last = MIN_OF(object_word(reader, object, 2), MOST_SEARCHED);
    uint64_t table = object_word(reader, object, 3);
    bool is_frozen = !object_has_type(reader, object, "set");
    if (!count) {
        buffer_put_string(printer->out, is_frozen ? "frozenset()" : "set()");
        return true;
    }
    buffer_put_string(printer->out, is_frozen ? "frozenset({" : "{");
    uint64_t shown = 0;
    uint64_t entry[2];
    for (uint64_t i = 0; i <= last && has_room(printer, shown, count) &&
                         target_read(&reader->target, table + i * 16, entry, sizeof(entry));
         i++) {
        if (entry[0] && entry[1] != UINT64_MAX)
            put_item(printer, entry[0], &shown);
    }
    return end_items(printer, shown, count, is_frozen ? "})" : "}");
}

static bool put_dict(struct printer *printer, uint64_t object)
{
    const struct reader *reader = printer->reader;
    uint64_t count = target_follow(&reader->target, object, reader->layout->dict_used);
    uint64_t shown = 0;
    struct dict dict;
    struct dict_entry entry;
    uint64_t end =
        dict_open_known(reader, object, &dict) ? MIN_OF(dict.entry_count, MOST_SEARCHED) : 0;
    buffer_put_u8(printer->out, '{');
    for (uint64_t i = 0;
         i < end && has_room(printer, shown, count) && dict_entry_at(reader, &dict, i, &entry);
         i++) {
        if (!entry.value)
            continue;
        put_item(printer, entry.key, &shown);
        buffer_put_string(printer->out, ": ");
        put_object(printer, entry.value);
    }
    return end_items(printer, shown, count, "}");
}

/* Such as a defaultdict or a namedtuple. */
static bool put_subclass(struct printer *printer, uint64_t object, const char *name, uint64_t flags)
{
    if (!(flags & (TYPE_FLAG_LIST | TYPE_FLAG_TUPLE | TYPE_FLAG_DICT)))
        return false;
    size_t start = printer->out->size;
    buffer_printf(printer->out, "%s(", name);
    bool is_shown = flags & TYPE_FLAG_DICT   ? put_dict(printer, object)
                    : flags & TYPE_FLAG_LIST ? put_list(printer, object)
                                             : put_tuple(printer, object);
    buffer_put_u8(printer->out, ')');
    if (!is_shown)
        printer->out->size = start;
    return is_shown;
}

static void put_object(struct printer *printer, uint64_t object)
{
    static const struct {
        const char *type;
        bool (*put)(struct printer *printer, uint64_t object);
    } builtins[] = {
        {"NoneType", put_none},   {"bool", put_bool},
        {"int", put_int},         {"float", put_float},
        {"complex", put_complex}, {"str", put_str},
        {"bytes", put_bytes},     {"bytearray", put_bytearray},
        {"tuple", put_tuple},     {"list", put_list},
        {"set", put_set},         {"frozenset", put_set},
        {"dict", put_dict},
    };
    const struct reader *reader = printer->reader;
    uint64_t type = object_type(reader, object);
    char name[TYPE_NAME_SIZE];
    bool has_name = type_read_name(reader, type, name);
    uint64_t flags = target_follow(&reader->target, type, reader->layout->type_flags);
    bool is_builtin = has_name && !(flags & TYPE_FLAG_HEAP);
    bool is_shown = false;
    printer->nesting++;
    for (size_t i = 0; is_builtin && !is_shown && i < ARRAY_COUNT(builtins); i++)
        is_shown = strcmp(name, builtins[i].type) == 0 && builtins[i].put(printer, object);
    is_shown = is_shown || (has_name && put_subclass(printer, object, name, flags));
    printer->nesting--;
    if (!is_shown)
        buffer_printf(printer->out, "<%s at 0x%" PRIx64 ">", has_name ? name : "unreadable",
                      object);
}

void repr_put(const struct reader *reader, uint64_t object, struct buffer *out)
{
    put_object(&(struct printer){.reader = reader, .out = out, .start = out->size}, object);
}
