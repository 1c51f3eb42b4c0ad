#include "symbolizer/dwarf/library.h"

#ifdef DW_LIBDWARF_VERSION_MAJOR
typedef Dwarf_Obj_Access_Section_a section_info;
typedef Dwarf_Obj_Access_Methods_a access_methods;
typedef Dwarf_Obj_Access_Interface_a access_interface;
typedef Dwarf_Small byte_order;
#define SECTION(field) as_##field
#define METHOD(name) om_##name
#define FINISH(library) dwarf_object_finish((library)->debug)
#define LITTLE_ENDIAN_ORDER DW_END_little
#if DW_LIBDWARF_VERSION_MAJOR > 0 || DW_LIBDWARF_VERSION_MINOR >= 8
typedef Dwarf_Unsigned section_number;
#else
typedef Dwarf_Half section_number;
#endif
#else
typedef Dwarf_Obj_Access_Section section_info;
typedef Dwarf_Obj_Access_Methods access_methods;
typedef Dwarf_Obj_Access_Interface access_interface;
typedef Dwarf_Endianness byte_order;
typedef Dwarf_Half section_number;
#define SECTION(field) field
#define METHOD(name) name
#define FINISH(library) dwarf_object_finish((library)->debug, &(library)->error)
#define LITTLE_ENDIAN_ORDER DW_OBJECT_LSB
#endif

/* libdwarf is shown only what DIEs need, so nothing else is ever decompressed for it. */
static const char *const shown[][2] = {
    {".debug_info", ".debug_info.dwo"},
    {".debug_abbrev", ".debug_abbrev.dwo"},
    {".debug_str", ".debug_str.dwo"},
    {".debug_str_offsets", ".debug_str_offsets.dwo"},
    {".debug_line_str", ""},
    {".debug_addr", ""},
};

struct handle {
    struct library library;
    struct object *object;
    struct object_section *sections[ARRAY_COUNT(shown) + 1]; /* The first is null, as in ELF. */
    size_t count;
    access_interface access;
};

static int get_section_info(void *context, section_number number, section_info *info, int *error)
{
    const struct object_section *section = ((struct handle *)context)->sections[number];
    *info = (section_info){.SECTION(name) = section ? section->name : "",
                           .SECTION(size) = section ? section->size : 0};
    *error = 0;
    return DW_DLV_OK;
}

static int load_section(void *context, section_number number, Dwarf_Small **data, int *error)
{
    struct handle *handle = context;
    *data = (Dwarf_Small *)object_read_section(handle->object, handle->sections[number]).data;
    *error = DW_DLE_ELF_SECT_ERR;
    return *data ? DW_DLV_OK : DW_DLV_ERROR;
}

static byte_order get_byte_order(void *context)
{
    (void)context;
    return LITTLE_ENDIAN_ORDER;
}

static Dwarf_Small get_word_size(void *context)
{
    return ((struct handle *)context)->object->address_size;
}

static Dwarf_Unsigned get_section_count(void *context)
{
    return ((struct handle *)context)->count;
}

#ifdef DW_LIBDWARF_VERSION_MAJOR
/* Sections are checked against this, which decompressed ones would exceed. */
static Dwarf_Unsigned get_file_size(void *context)
{
    (void)context;
    return INT64_MAX;
}
#endif

static const access_methods methods = {
    .METHOD(get_section_info) = get_section_info,
    .METHOD(get_byte_order) = get_byte_order,
    .METHOD(get_length_size) = get_word_size,
    .METHOD(get_pointer_size) = get_word_size,
    .METHOD(get_section_count) = get_section_count,
    .METHOD(load_section) = load_section,
#ifdef DW_LIBDWARF_VERSION_MAJOR
    .om_get_filesize = get_file_size,
#endif
};

struct library *library_open(struct object *object, bool is_split)
{
    struct handle *handle = malloc(sizeof(*handle));
    if (!handle)
        return NULL;
    *handle = (struct handle){.object = object, .count = 1, .access = {handle, &methods}};
    for (size_t i = 0; i < ARRAY_COUNT(shown); i++) {
        struct object_section *section =
            shown[i][is_split][0] ? object_find_section(object, shown[i][is_split]) : NULL;
        if (section)
            handle->sections[handle->count++] = section;
    }
    /* Tracking every allocation would double the time. */
    dwarf_set_de_alloc_flag(0);
    struct library *library = &handle->library;
    if (library_ok(library, dwarf_object_init_b(&handle->access, NULL, NULL,
                                                is_split ? DW_GROUPNUMBER_DWO : DW_GROUPNUMBER_BASE,
                                                &library->debug, &library->error)))
        return library;
    free(handle);
    return NULL;
}

void library_close(struct library *library)
{
    if (library)
        FINISH(library);
    free(library);
}
