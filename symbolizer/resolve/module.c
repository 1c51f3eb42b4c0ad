#include "symbolizer/resolve/module.h"

#include "symbolizer/dwarf/debug_info.h"
#include "symbolizer/lookup/names.h"
#include "symbolizer/resolve/pdb.h"

struct module {
    const struct search_paths *paths;
    struct buffer path; /* As recorded. */
    struct object *binary;
    struct object *debug;
    struct object *dwarf; /* Whichever of the two has DWARF that may be read, or null. */
    struct debug_info *info;
    struct pdb *pdb;
    bool is_replaced;
    struct symbol_table symbols;
    bool has_bounds;
    struct symbol_table bounds;
    struct buffer problem;
};

static bool has_dwarf(const struct object *object)
{
    return object && object_find_section(object, ".debug_info");
}

static void find_files(struct module *module, const Raw__Mapping *identity)
{
    if (identity->kind == RAW__MAPPING__KIND__VDSO || identity->image.len)
        module->binary = object_open_image(identity->image.data, identity->image.len);
    else
        module->binary = search_binary(module->paths, identity, &module->is_replaced);
    if (!has_dwarf(module->binary))
        module->debug = search_debug_file(module->paths, identity, module->binary);
    if (!module->binary && !module->debug)
        module->binary = search_remote_binary(identity);
}

static void open_pdb(struct module *module)
{
    struct error *error = pdb_create(module->binary, &module->pdb);
    if (error)
        buffer_put_string(&module->problem, error->message);
    error_free(error);
}

struct module *module_create(const Raw__Mapping *identity, const struct search_paths *paths,
                             enum module_effort effort)
{
    struct module *module = calloc(1, sizeof(*module));
    if (!module)
        return NULL;
    module->paths = paths;
    buffer_put(&module->path, identity->path.data, identity->path.len);
    find_files(module, identity);
    struct object *objects[] = {module->binary, module->debug};
    for (size_t i = 0; i < ARRAY_COUNT(objects); i++) {
        if (objects[i] && !objects[i]->format->add_symbols(objects[i], &module->symbols)) {
            module_destroy(module);
            return NULL;
        }
        if (effort == EFFORT_LINES && has_dwarf(objects[i]))
            module->dwarf = objects[i];
    }
    symbol_table_sort(&module->symbols);
    if (effort == EFFORT_LINES && module->binary && !module->dwarf)
        open_pdb(module);
    return module;
}

void module_destroy(struct module *module)
{
    if (!module)
        return;
    debug_info_destroy(module->info);
    pdb_destroy(module->pdb);
    symbol_table_deinit(&module->symbols);
    symbol_table_deinit(&module->bounds);
    object_destroy(module->binary);
    object_destroy(module->debug);
    buffer_deinit(&module->path);
    buffer_deinit(&module->problem);
    free(module);
}

enum module_source module_source(const struct module *module)
{
    if (module->binary || module->debug)
        return module->dwarf || module->pdb ? SOURCE_DWARF : SOURCE_SYMBOLS;
    return module->is_replaced ? SOURCE_REPLACED : SOURCE_MISSING;
}

const char *module_problem(struct module *module)
{
    return buffer_string(&module->problem);
}

uint64_t module_bytes(const struct module *module)
{
    uint64_t bytes = 0;
    const struct object *objects[] = {module->binary, module->debug};
    for (size_t i = 0; i < ARRAY_COUNT(objects); i++)
        bytes += objects[i] ? objects[i]->size : 0;
    return bytes;
}

/* Damage voids all findings, since the ones before it may be wrong too. */
static void look_up_dwarf(struct module *module, struct lookup *lookup)
{
    if (!module->info)
        module->info =
            debug_info_create(module->dwarf, buffer_string(&module->path), module->paths);
    if (!module->info) {
        lookup->strings->failed = true;
        return;
    }
    debug_info_look_up(module->info, lookup);
    const struct error *damage = module->dwarf->damage;
    const char *missing = debug_info_missing_file(module->info);
    buffer_clear(&module->problem);
    if (damage || debug_info_is_damaged(module->info)) {
        buffer_printf(&module->problem, "its debug information is damaged%s%s", damage ? ": " : "",
                      damage ? damage->message : "");
        memset(lookup->findings, 0, lookup->count * sizeof(*lookup->findings));
        module->dwarf = NULL;
    } else if (missing) {
        buffer_printf(&module->problem,
                      "inlined functions are lost, since %s was not found: supply it with --search",
                      missing);
    }
}

/* The unwind tables tell where an unnamed function starts, and where a symbol without size ends. */
static struct symbol find_function(struct module *module, uint64_t address, struct resolution *out)
{
    const struct symbol *symbol = symbol_table_find(&module->symbols, address);
    if (symbol)
        return *symbol;
    if (!module->has_bounds && module->binary) {
        out->failed |= !module->binary->format->add_bounds(module->binary, &module->bounds);
        symbol_table_sort(&module->bounds);
        module->has_bounds = true;
    }
    const struct symbol *bounds = symbol_table_find(&module->bounds, address);
    if (!bounds)
        return (struct symbol){.start = address};
    symbol = symbol_table_at(&module->symbols, bounds->start);
    return symbol && !symbol->size ? *symbol : *bounds;
}

/* Adds the frames innermost first, and returns how many. */
static size_t add_scopes(const struct lookup *lookup, const struct finding *finding,
                         struct resolution *out)
{
    struct resolved_frame at = {
        .file = finding->file, .line = finding->line, .column = finding->column};
    size_t count = 0;
    for (uint32_t number = finding->scope; number; count++) {
        const struct scope *scope = &lookup->scopes.items[number - 1];
        struct resolved_frame frame = scope->function;
        frame.file = at.file;
        frame.line = at.line;
        frame.column = at.column;
        /* An inlined function without a name is left to its caller. */
        if (frame.symbol || !scope->caller)
            resolution_add_frame(out, frame);
        at = scope->function;
        number = scope->caller;
    }
    if (!count)
        resolution_add_frame(out, at);
    return out->failed ? 0 : out->places.items[out->places.count - 1].frame_count;
}

static void add_place(struct module *module, const struct lookup *lookup, size_t i,
                      struct resolution *out)
{
    struct symbol function = find_function(module, lookup->addresses[i], out);
    resolution_add_place(out, lookup->addresses[i], function.start,
                         function.name && name_is_part(function.name));
    size_t count = add_scopes(lookup, &lookup->findings[i], out);
    if (!count)
        return;
    struct resolved_frame *frames = &out->frames.items[out->frames.count - count];
    for (size_t low = 0, high = count - 1; low < high; low++, high--) {
        struct resolved_frame swapped = frames[low];
        frames[low] = frames[high];
        frames[high] = swapped;
    }
    /* gcc gives local C++ functions no linkage name, and `operator()` alone says little. */
    if (function.name &&
        (!frames->symbol || (name_is_mangled(function.name) &&
                             !name_is_mangled(resolution_string(out, frames->symbol)))))
        frames->symbol = resolution_add_string(out, function.name);
}

void module_resolve(struct module *module, const uint64_t *addresses, size_t count,
                    struct resolution *out)
{
    AUTO_FREE struct finding *findings = calloc(count + 1, sizeof(*findings));
    struct lookup lookup = {addresses, count, out, findings, {0}};
    out->failed |= !findings;
    if (findings && module->dwarf)
        look_up_dwarf(module, &lookup);
    for (size_t i = 0; findings && i < count && !out->failed; i++) {
        if (!module->pdb || !pdb_resolve(module->pdb, addresses[i], out))
            add_place(module, &lookup, i, out);
    }
    if (module->pdb && pdb_has_failed(module->pdb)) {
        buffer_put_string(&module->problem, "llvm-symbolizer failed to read its PDB file");
        pdb_destroy(TAKE(module->pdb));
    }
    vector_deinit(&lookup.scopes);
}
