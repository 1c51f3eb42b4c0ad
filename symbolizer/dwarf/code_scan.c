#include "symbolizer/dwarf/code_scan.h"

enum {
    LARGEST_ABBREVIATION = 1 << 20,
};

/* Some bytes of fixed size, and then a value of this form. The last step has the form 0. */
struct step {
    uint64_t bytes;
    uint64_t form;
};

struct abbreviation {
    uint64_t tag; /* 0 if undefined. */
    bool has_children;
    bool has_code;
    size_t first_step;
};

struct scan {
    const struct unit *unit;
    VECTOR(struct abbreviation) abbreviations; /* By code. */
    VECTOR(struct step) steps;
    VECTOR(uint32_t) scopes; /* Of the entries that are open. */
};

static void scan_deinit(struct scan *scan)
{
    vector_deinit(&scan->abbreviations);
    vector_deinit(&scan->steps);
    vector_deinit(&scan->scopes);
}

/* Negative if the size varies, or the form is unknown. */
static int fixed_size(const struct unit *unit, uint64_t form)
{
    static const uint8_t sizes[] = {
        [DW_FORM_data1] = 1,    [DW_FORM_data2] = 2,    [DW_FORM_data4] = 4,
        [DW_FORM_data8] = 8,    [DW_FORM_data16] = 16,  [DW_FORM_flag] = 1,
        [DW_FORM_ref1] = 1,     [DW_FORM_ref2] = 2,     [DW_FORM_ref4] = 4,
        [DW_FORM_ref8] = 8,     [DW_FORM_ref_sig8] = 8, [DW_FORM_ref_sup4] = 4,
        [DW_FORM_ref_sup8] = 8, [DW_FORM_strx1] = 1,    [DW_FORM_strx2] = 2,
        [DW_FORM_strx3] = 3,    [DW_FORM_strx4] = 4,    [DW_FORM_addrx1] = 1,
        [DW_FORM_addrx2] = 2,   [DW_FORM_addrx3] = 3,   [DW_FORM_addrx4] = 4,
    };
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_addr:
        return unit->address_size;
    case DW_FORM_ref_addr:
        return unit->version > 2 ? unit->offset_size : unit->address_size;
    case DW_FORM_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_line_strp:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return unit->offset_size;
    default:
        return form < sizeof(sizes) && sizes[form] ? sizes[form] : -1;
    }
}

static void skip_value(const struct unit *unit, struct cursor *in, uint64_t form)
{
    while (form == DW_FORM_indirect)
        form = cursor_varint(in);
    switch (form) {
    case DW_FORM_string:
        cursor_string(in);
        break;
    case DW_FORM_sdata:
        cursor_sleb128(in);
        break;
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        cursor_varint(in);
        break;
    case DW_FORM_exprloc:
    case DW_FORM_block:
        cursor_bytes(in, cursor_varint(in));
        break;
    case DW_FORM_block1:
        cursor_bytes(in, cursor_u8(in));
        break;
    case DW_FORM_block2:
    case DW_FORM_block4:
        cursor_bytes(in, cursor_uint(in, form == DW_FORM_block2 ? 2 : 4));
        break;
    default:
        cursor_bytes(in, (uint64_t)(int64_t)fixed_size(unit, form));
    }
}

static bool read_abbreviation(struct scan *scan, struct cursor *in, struct abbreviation *entry)
{
    *entry = (struct abbreviation){.tag = cursor_varint(in), .first_step = scan->steps.count};
    entry->has_children = cursor_u8(in);
    for (uint64_t bytes = 0;;) {
        uint64_t name = cursor_varint(in);
        uint64_t form = cursor_varint(in);
        if (form == DW_FORM_implicit_const)
            cursor_sleb128(in);
        entry->has_code |= name == DW_AT_high_pc || name == DW_AT_ranges;
        int size = fixed_size(scan->unit, form);
        if (size < 0 && !vector_append(&scan->steps, (struct step){bytes, form}))
            return false;
        if (!form)
            return !in->failed;
        bytes = size < 0 ? 0 : bytes + (uint64_t)size;
    }
}

static bool read_abbreviations(struct scan *scan, struct cursor in)
{
    cursor_seek(&in, scan->unit->abbreviations_offset);
    for (uint64_t code; (code = cursor_varint(&in));) {
        if (code > LARGEST_ABBREVIATION ||
            !vector_resize(&scan->abbreviations, MAX_OF(scan->abbreviations.count, code + 1)) ||
            !read_abbreviation(scan, &in, &scan->abbreviations.items[code]))
            return false;
    }
    return scan->abbreviations.count > 0;
}

static void skip_attributes(const struct scan *scan, struct cursor *in, size_t first_step)
{
    for (const struct step *step = &scan->steps.items[first_step];; step++) {
        cursor_bytes(in, step->bytes);
        if (!step->form)
            return;
        skip_value(scan->unit, in, step->form);
    }
}

bool code_scan(const struct unit *unit, code_visitor *visit, void *context)
{
    CLEANUP(scan_deinit) struct scan scan = {.unit = unit};
    struct object *object = unit->file->object;
    bool is_split = unit != unit->skeleton;
    struct cursor in = object_read(object, is_split ? ".debug_info.dwo" : ".debug_info");
    in.size = MIN_OF(in.size, unit->end);
    cursor_seek(&in, unit->offset);
    if (!read_abbreviations(&scan,
                            object_read(object, is_split ? ".debug_abbrev.dwo" : ".debug_abbrev")))
        return false;
    for (uint32_t outer = 0; cursor_left(&in);) {
        uint64_t offset = in.offset;
        uint64_t code = cursor_varint(&in);
        if (!code) {
            outer = scan.scopes.count ? scan.scopes.items[--scan.scopes.count] : 0;
            continue;
        }
        if (code >= scan.abbreviations.count || !scan.abbreviations.items[code].tag)
            return false;
        const struct abbreviation *entry = &scan.abbreviations.items[code];
        skip_attributes(&scan, &in, entry->first_step);
        uint32_t inner = outer;
        if (entry->tag == DW_TAG_subprogram)
            inner = entry->has_code ? visit(context, offset, 0) : 0;
        else if (entry->tag == DW_TAG_inlined_subroutine && outer && entry->has_code)
            inner = visit(context, offset, outer);
        if (entry->has_children && !vector_append(&scan.scopes, outer))
            return false;
        outer = entry->has_children ? inner : outer;
    }
    return !in.failed;
}
