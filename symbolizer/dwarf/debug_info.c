/*
 * Addresses are looked up in batches. Each unit that holds some is visited once: its line program
 * is run, and inlined calls are read only in the functions that hold one of them.
 */
#include "symbolizer/dwarf/debug_info.h"

#include "formats/base/search.h"
#include "symbolizer/dwarf/code_scan.h"
#include "symbolizer/dwarf/package.h"
#include "symbolizer/lookup/names.h"

enum {
    MOST_REFERENCES = 8,
};

struct debug_info {
    const struct search_paths *paths;
    const char *path;
    struct object *package; /* Owned. Null until a .dwp file has had one of the units. */
    struct dwarf_file main;
    struct dwarf_file shared; /* From dwz. Its object is owned. */
    bool is_damaged;
    const char *missing_file;
};

/* The visit of one unit. */
struct visit {
    struct debug_info *info;
    struct lookup *lookup;
    struct unit *unit;
    uint32_t number; /* Marks the findings that are this unit's. */
    range_list ranges;
    struct map paths;     /* From a unit and file number to a string. */
    struct map functions; /* From an abstract entry to a scope that describes it. */
    struct buffer text;
    uint64_t sequence_start;
    bool is_live_sequence;
    uint64_t row_end;
    size_t next; /* The first address at or after row_end. */
};

struct debug_info *debug_info_create(struct object *object, const char *path,
                                     const struct search_paths *paths)
{
    struct debug_info *info = calloc(1, sizeof(*info));
    if (!info)
        return NULL;
    info->paths = paths;
    info->path = path;
    struct object *shared = search_shared_debug_file(paths, object);
    struct cursor link = object_read(object, ".gnu_debugaltlink");
    if (shared)
        dwarf_file_init(&info->shared, shared, false, NULL);
    else
        info->missing_file = cursor_string(&link);
    info->is_damaged = !dwarf_file_init(&info->main, object, false, &info->shared);
    return info;
}

void debug_info_destroy(struct debug_info *info)
{
    if (!info)
        return;
    dwarf_file_deinit(&info->main);
    dwarf_file_deinit(&info->shared);
    object_destroy(info->shared.object);
    object_destroy(info->package);
    free(info);
}

bool debug_info_is_damaged(const struct debug_info *info)
{
    return info->is_damaged || info->main.library->is_damaged ||
           (info->shared.library && info->shared.library->is_damaged);
}

const char *debug_info_missing_file(const struct debug_info *info)
{
    return info->missing_file;
}

static uint64_t address_at(const struct visit *visit, size_t i)
{
    const struct lookup *lookup = visit->lookup;
    return i < lookup->count ? lookup->addresses[i] + visit->info->main.object->dwarf_base
                             : UINT64_MAX;
}

static size_t first_from(const struct visit *visit, uint64_t address)
{
    return COUNT_LEADING(visit->lookup->count, i, address_at(visit, i) < address);
}

/* Code that the linker dropped keeps its DWARF, at address 0, where it overlaps live code. */
static bool is_live(const struct visit *visit, uint64_t start)
{
    const struct object *object = visit->info->main.object;
    return object_holds_code(object, start - object->dwarf_base);
}

/* The position of the first address in the range, or of one that is beyond it. */
static size_t first_in(const struct visit *visit, const struct range *range)
{
    size_t i = first_from(visit, range->start);
    return address_at(visit, i) < range->end && is_live(visit, range->start) ? i : SIZE_MAX;
}

static uint32_t path_of(struct visit *visit, struct unit *unit, uint64_t file)
{
    unit = unit->skeleton;
    uint64_t key = (unit->offset << 1 | (unit->file == &visit->info->shared)) << 24 | file;
    uint64_t *path = file >> 23 ? NULL : map_slot(&visit->paths, key);
    if (path && !*path) {
        buffer_clear(&visit->text);
        line_table_put_path(unit_lines(unit), file, unit->build_folder, &visit->text);
        *path = resolution_add_string(visit->lookup->strings, buffer_string(&visit->text));
    }
    return path ? (uint32_t)*path : 0;
}

static void take_row(void *context, const struct line_row *row)
{
    struct visit *visit = context;
    if (row->start != visit->row_end)
        visit->next = first_from(visit, row->start);
    visit->row_end = row->end;
    for (; address_at(visit, visit->next) < row->end; visit->next++) {
        if (row->sequence_start != visit->sequence_start)
            visit->is_live_sequence = is_live(visit, row->sequence_start);
        visit->sequence_start = row->sequence_start;
        struct finding *finding = &visit->lookup->findings[visit->next];
        if (finding->unit != visit->number || finding->file || !visit->is_live_sequence)
            continue;
        finding->file = path_of(visit, visit->unit, row->file);
        finding->line = row->line;
        finding->column = row->column;
    }
}

/* Moves to the entry that this one is an instance or the definition of. NO_OFFSET if none. */
static uint64_t follow(const struct visit *visit, struct unit **unit, Dwarf_Die die)
{
    bool is_shared;
    uint64_t offset = die_reference(*unit, die, DW_AT_abstract_origin, &is_shared);
    if (offset == NO_OFFSET)
        offset = die_reference(*unit, die, DW_AT_specification, &is_shared);
    *unit = dwarf_file_unit(is_shared ? &visit->info->shared : (*unit)->file, offset);
    return *unit ? offset : NO_OFFSET;
}

/* A mangled name has the scopes. Any other linkage name is an alias, such as __GI_read. */
static struct resolved_frame describe(struct visit *visit, struct unit *unit, uint64_t offset)
{
    struct resolved_frame function = {0};
    const char *name = NULL;
    const char *mangled = NULL;
    for (int i = 0; i < MOST_REFERENCES && offset != NO_OFFSET; i++) {
        AUTO_DIE Dwarf_Die die = die_at(unit, offset);
        if (!die)
            break;
        if (!mangled)
            mangled = die_string(unit, die,
                                 unit->version < 4 ? DW_AT_MIPS_linkage_name : DW_AT_linkage_name);
        if (!name)
            name = die_string(unit, die, DW_AT_name);
        if (!function.function_file)
            function.function_file =
                path_of(visit, unit, die_number(unit, die, DW_AT_decl_file, UINT64_MAX));
        if (!function.first_line)
            function.first_line = (uint32_t)die_number(unit, die, DW_AT_decl_line, 0);
        offset = follow(visit, &unit, die);
    }
    bool is_mangled = mangled && (!name || name_is_mangled(mangled));
    function.symbol = resolution_add_string(visit->lookup->strings, is_mangled ? mangled : name);
    return function;
}

static struct resolved_frame describe_call(struct visit *visit, Dwarf_Die die)
{
    struct unit *unit = visit->unit;
    struct unit *origin_unit = unit;
    uint64_t origin = follow(visit, &origin_unit, die);
    struct resolved_frame call = {0};
    if (origin != NO_OFFSET) {
        bool is_shared = origin_unit->file == &visit->info->shared;
        uint64_t *known = map_slot(&visit->functions, (origin & INT64_MAX >> 1) << 1 | is_shared);
        const struct lookup *lookup = visit->lookup;
        if (known && *known && *known <= lookup->scopes.count)
            call = lookup->scopes.items[*known - 1].function;
        else
            call = describe(visit, origin_unit, origin);
        if (known && !*known)
            *known = lookup->scopes.count + 1;
    }
    call.file = path_of(visit, unit, die_number(unit, die, DW_AT_call_file, UINT64_MAX));
    call.line = (uint32_t)die_number(unit, die, DW_AT_call_line, 0);
    call.column = (uint32_t)die_number(unit, die, DW_AT_call_column, 0);
    return call;
}

/* Makes a scope for the entry if it holds addresses of `caller`, and moves them into it. */
static uint32_t enter(void *context, uint64_t offset, uint32_t caller)
{
    struct visit *visit = context;
    AUTO_DIE Dwarf_Die die = die_at(visit->unit, offset);
    if (!die)
        return 0;
    struct lookup *lookup = visit->lookup;
    uint32_t number = (uint32_t)lookup->scopes.count + 1;
    if (!vector_reserve(&lookup->scopes, number)) {
        lookup->strings->failed = true;
        return 0;
    }
    size_t held = 0;
    die_ranges(visit->unit, die, &visit->ranges);
    vector_for_each (range, &visit->ranges) {
        for (size_t i = first_in(visit, range); address_at(visit, i) < range->end; i++) {
            struct finding *finding = &lookup->findings[i];
            if (finding->unit == visit->number && finding->scope == caller) {
                finding->scope = number;
                held++;
            }
        }
    }
    if (!held)
        return 0;
    struct scope scope = {caller, caller ? describe_call(visit, die)
                                         : describe(visit, visit->unit, offset)};
    lookup->scopes.items[lookup->scopes.count++] = scope;
    return number;
}

static void find_functions(struct visit *visit)
{
    visit->info->is_damaged |= !code_scan(visit->unit, enter, visit);
}

/* False unless the object has the rest of the unit. */
static bool visit_split_unit(struct visit *visit, struct object *object)
{
    struct unit *skeleton = visit->unit;
    struct dwarf_file file = {0};
    bool is_found = false;
    dwarf_file_init(&file, object, true, NULL);
    vector_for_each (unit, &file.units) {
        if (is_found || unit->split_id != skeleton->split_id)
            continue;
        is_found = true;
        unit->skeleton = skeleton;
        visit->unit = unit;
        map_clear(&visit->functions);
        find_functions(visit);
        visit->info->is_damaged |= file.library->is_damaged;
    }
    visit->unit = skeleton;
    map_clear(&visit->functions);
    dwarf_file_deinit(&file);
    return is_found;
}

static bool try_split_file(void *context, const char *path)
{
    struct object *object;
    error_free(object_open_file(path, &object));
    bool is_found = object && visit_split_unit(context, object);
    object_destroy(object);
    return is_found;
}

static bool visit_packaged_unit(struct visit *visit, struct object *package)
{
    struct object part = {0};
    bool is_found = package && package_extract(package, visit->unit->split_id, &part) &&
                    visit_split_unit(visit, &part);
    vector_deinit(&part.sections);
    return is_found;
}

static bool try_package(void *context, const char *path)
{
    struct visit *visit = context;
    struct debug_info *info = visit->info;
    error_free(object_open_file(path, &info->package));
    if (!visit_packaged_unit(visit, info->package))
        object_destroy(TAKE(info->package));
    return info->package;
}

static bool find_split_functions(struct visit *visit)
{
    const struct debug_info *info = visit->info;
    const struct unit *unit = visit->unit;
    if (info->package
            ? visit_packaged_unit(visit, info->package)
            : search_package(info->paths, info->main.object, info->path, try_package, visit))
        return true;
    return search_split_file(info->paths, info->main.object,
                             unit->build_folder ? unit->build_folder : "", unit->split_name,
                             try_split_file, visit);
}

static void visit_unit(struct visit *visit)
{
    struct debug_info *info = visit->info;
    struct unit *unit = visit->unit;
    size_t held = 0;
    vector_for_each (range, &unit->ranges) {
        for (size_t i = first_in(visit, range); address_at(visit, i) < range->end; i++) {
            struct finding *finding = &visit->lookup->findings[i];
            held += !finding->unit;
            finding->unit = finding->unit ? finding->unit : visit->number;
        }
    }
    if (!held)
        return;
    info->is_damaged |= !line_table_run(unit_lines(unit), take_row, visit);
    if (!unit->split_name)
        find_functions(visit);
    else if (!find_split_functions(visit))
        info->missing_file = unit->split_name;
}

void debug_info_look_up(struct debug_info *info, struct lookup *lookup)
{
    struct visit visit = {.info = info, .lookup = lookup};
    vector_for_each (unit, &info->main.units) {
        visit.unit = unit;
        visit.number++;
        if (!debug_info_is_damaged(info))
            visit_unit(&visit);
    }
    vector_deinit(&visit.ranges);
    map_deinit(&visit.paths);
    map_deinit(&visit.functions);
    buffer_deinit(&visit.text);
}
