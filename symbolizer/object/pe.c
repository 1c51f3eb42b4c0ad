/*
 * Neither exports nor COFF symbols have sizes, and most functions have no name at all. So a name
 * covers only the .pdata entries that belong to the function which starts at its address.
 */
#include "symbolizer/object/pe.h"

#include "formats/base/interner.h"
#include "formats/base/map.h"

enum {
    RANK_EXPORT,
    RANK_COFF,
};

struct pe_state {
    struct cursor bytes;
    struct pe_image image;
    struct buffer section_names[PE_MAX_SECTIONS];
    struct interner names;
};

static bool add_section(struct object *object, size_t index)
{
    struct pe_state *state = object->state;
    const struct pe_section *section = &state->image.sections[index];
    struct cursor content = state->bytes;
    cursor_seek(&content, section->file_offset);
    const uint8_t *data = section->file_size ? cursor_bytes(&content, section->file_size) : NULL;
    if ((!data && !section->is_code) ||
        !pe_section_name(&state->image, section, &state->section_names[index]))
        return true;
    return vector_append(&object->sections, (struct object_section){
                                                .name = buffer_string(&state->section_names[index]),
                                                .address = section->address,
                                                .size = data ? section->file_size : section->size,
                                                .data = data,
                                                .is_code = section->is_code,
                                            });
}

static bool open_pe(struct object *object)
{
    struct pe_state *state = object->state = calloc(1, sizeof(*state));
    if (!state)
        return false;
    state->bytes = cursor_over(object->bytes, object->size);
    if (!pe_open((struct pe_source){pe_read_from_cursor, &state->bytes, false}, &state->image))
        return false;
    object->address_size = 8;
    object->dwarf_base = state->image.preferred_base;
    for (size_t i = 0; i < state->image.section_count; i++) {
        if (!add_section(object, i))
            return false;
    }
    return true;
}

static void close_pe(struct object *object)
{
    struct pe_state *state = object->state;
    if (!state)
        return;
    for (size_t i = 0; i < PE_MAX_SECTIONS; i++)
        buffer_deinit(&state->section_names[i]);
    interner_deinit(&state->names);
    free(state);
}

const struct pe_image *object_pe_image(const struct object *object)
{
    const struct pe_state *state = object->state;
    return object->format == &pe_format ? &state->image : NULL;
}

static bool matches_pe(const struct object *object, const Raw__Mapping *mapping)
{
    const struct pe_image *image = object_pe_image(object);
    const Raw__PeIdentity *wanted = mapping->pe;
    if (!wanted || wanted->time_stamp != image->time_stamp ||
        wanted->image_size != image->image_size)
        return false;
    AUTO_BUFFER struct buffer path = {0};
    struct pe_codeview codeview;
    return wanted->pdb_guid.len != PE_GUID_SIZE ||
           (pe_read_codeview(image, &codeview, &path) && codeview.age == wanted->pdb_age &&
            memcmp(codeview.guid, wanted->pdb_guid.data, PE_GUID_SIZE) == 0);
}

struct naming {
    struct interner *names;
    struct map by_address; /* To a name's id, with its rank above. */
    uint64_t rank;
    size_t room; /* For names, which in a sound file do not overlap. */
    bool failed;
};

/* Of several names for one address, the first listed is kept: NtClose, not ZwClose. */
static bool note_name(void *context, const char *name, uint32_t address)
{
    struct naming *naming = context;
    if (strlen(name) > naming->room)
        return false;
    naming->room -= strlen(name);
    if (map_find(&naming->by_address, address))
        return true;
    uint32_t id = interner_add_string(naming->names, name);
    naming->failed |=
        id == INTERNER_NONE || !map_put(&naming->by_address, address, naming->rank << 32 | id);
    return !naming->failed;
}

static size_t function_count(const struct object *object)
{
    return MIN_OF(object_pe_image(object)->functions.size, object->size) / PE_FUNCTION_SIZE;
}

static bool add_pe_symbols(struct object *object, struct symbol_table *table)
{
    struct pe_state *state = object->state;
    struct naming naming = {.names = &state->names, .rank = RANK_EXPORT, .room = object->size};
    pe_list_exports(&state->image, note_name, &naming);
    naming.rank = RANK_COFF;
    pe_list_coff_functions(&state->image, note_name, &naming);

    struct pe_function function;
    for (uint32_t i = 0; i < function_count(object) && pe_get_function(&state->image, i, &function);
         i++) {
        const uint64_t *named =
            map_find(&naming.by_address, pe_function_entry(&state->image, function));
        if (named && function.start < function.end)
            naming.failed |= !vector_append(
                &table->symbols, (struct symbol){function.start, function.end - function.start,
                                                 interner_get(&state->names, (uint32_t)*named),
                                                 (uint8_t)(*named >> 32)});
    }
    map_deinit(&naming.by_address);
    return !naming.failed;
}

static bool add_pe_bounds(struct object *object, struct symbol_table *table)
{
    const struct pe_image *image = object_pe_image(object);
    struct pe_function function;
    uint32_t last_entry = 0;
    for (uint32_t i = 0; i < function_count(object) && pe_get_function(image, i, &function); i++) {
        uint32_t entry = pe_function_entry(image, function);
        struct symbol *last = i ? &table->symbols.items[table->symbols.count - 1] : NULL;
        uint32_t size = function.end - MIN_OF(function.start, function.end);
        if (last && entry == last_entry && last->start + last->size == function.start)
            last->size += size;
        else if (!vector_append(&table->symbols,
                                (struct symbol){.start = function.start, .size = size}))
            return false;
        last_entry = entry;
    }
    return true;
}

const struct object_format pe_format = {
    .open = open_pe,
    .close = close_pe,
    .matches = matches_pe,
    .add_symbols = add_pe_symbols,
    .add_bounds = add_pe_bounds,
};
