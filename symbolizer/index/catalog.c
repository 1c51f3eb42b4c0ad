#include "symbolizer/index/catalog.h"

#include <inttypes.h>

#include "formats/base/text.h"
#include "formats/index/function_kind.h"
#include "symbolizer/resolve/names.h"

/* These two are keys, and have no padding. A field is 0 where the index has NULL. */
struct function {
    uint32_t kind;
    uint32_t name;
    uint32_t system_name;
    uint32_t file;
    uint32_t first_line;
    uint32_t module;
};

struct location {
    uint32_t module;
    uint32_t function; /* 0 if it is for the resolver to say. */
    uint64_t line;     /* In that function's file. */
    uint64_t position; /* An address in the module, or else a site on the line. */
};

void catalog_deinit(struct catalog *catalog)
{
    interner_deinit(&catalog->strings);
    interner_deinit(&catalog->identities);
    vector_deinit(&catalog->modules);
    interner_deinit(&catalog->functions);
    interner_deinit(&catalog->locations);
    vector_deinit(&catalog->leaf_samples);
    buffer_deinit(&catalog->text);
}

static uint32_t intern(struct catalog *catalog, struct interner *interner, const void *data,
                       size_t size)
{
    uint32_t id = interner_add(interner, data, size);
    catalog->failed |= id == INTERNER_NONE;
    return id + 1;
}

/* 0 for empty text. */
static uint32_t add_text(struct catalog *catalog, const void *data, size_t size)
{
    return size ? intern(catalog, &catalog->strings, data, size) : 0;
}

static uint32_t add_string(struct catalog *catalog, const char *string)
{
    return add_text(catalog, string, strlen(string));
}

/* Adds what was put into catalog->text, and empties that. */
static uint32_t add_made_text(struct catalog *catalog)
{
    catalog->failed |= catalog->text.failed;
    uint32_t id = add_text(catalog, catalog->text.data, catalog->text.size);
    buffer_clear(&catalog->text);
    return id;
}

static const char *string_of(const struct catalog *catalog, uint32_t id)
{
    return id ? interner_get(&catalog->strings, id - 1) : "";
}

static struct index_value required_text(const struct catalog *catalog, uint32_t id)
{
    return index_text(string_of(catalog, id), id ? interner_size(&catalog->strings, id - 1) : 0);
}

static struct index_value optional_text(const struct catalog *catalog, uint32_t id)
{
    return id ? required_text(catalog, id) : (struct index_value){0};
}

static uint32_t add_function(struct catalog *catalog, struct function function)
{
    return intern(catalog, &catalog->functions, &function, sizeof(function));
}

static struct function function_of(const struct catalog *catalog, uint32_t id)
{
    struct function function;
    memcpy(&function, interner_get(&catalog->functions, id - 1), sizeof(function));
    return function;
}

static uint32_t add_location(struct catalog *catalog, struct location location)
{
    uint32_t id = intern(catalog, &catalog->locations, &location, sizeof(location));
    catalog->failed |=
        !vector_resize(&catalog->leaf_samples, interner_count(&catalog->locations) + 1);
    return catalog->failed ? 0 : id;
}

static struct location location_of(const struct catalog *catalog, uint32_t id)
{
    struct location location;
    memcpy(&location, interner_get(&catalog->locations, id - 1), sizeof(location));
    return location;
}

static bool has_file(Raw__Mapping__Kind kind)
{
    return kind == RAW__MAPPING__KIND__ELF || kind == RAW__MAPPING__KIND__PE ||
           kind == RAW__MAPPING__KIND__VDSO;
}

/* All JIT code is one module. So is the code of a kind that a later recorder may add. */
static Raw__Mapping as_module(const Raw__Mapping *mapping)
{
    Raw__Mapping module = *mapping;
    const char *name = "[unknown]";
    if (module.kind == RAW__MAPPING__KIND__VDSO) {
        name = "[vdso]";
    } else if (module.kind == RAW__MAPPING__KIND__KERNEL) {
        name = "[kernel]";
    } else if (!has_file(module.kind)) {
        name = "[jit]";
        module.kind = RAW__MAPPING__KIND__ANONYMOUS;
        module.path.len = 0;
    }
    if (!module.path.len)
        module.path = (ProtobufCBinaryData){strlen(name), (uint8_t *)name};
    return module;
}

uint32_t catalog_module(struct catalog *catalog, const Raw__Mapping *declared)
{
    Raw__Mapping mapping = as_module(declared);
    resolver_put_identity(&catalog->text, &mapping);
    catalog->failed |= catalog->text.failed;
    uint32_t id = intern(catalog, &catalog->identities, catalog->text.data, catalog->text.size);
    buffer_clear(&catalog->text);
    bool is_new = id > catalog->modules.count;
    catalog->failed |= is_new && !vector_resize(&catalog->modules, id);
    if (catalog->failed)
        return 0;

    struct catalog_module *module = &catalog->modules.items[id - 1];
    if (is_new) {
        module->kind = mapping.kind;
        module->path = add_text(catalog, mapping.path.data, mapping.path.len);
        text_put_hex(&catalog->text, mapping.build_id.data, mapping.build_id.len);
        module->build_id = add_made_text(catalog);
    }
    if (is_new || mapping.start - mapping.bias < module->start) {
        module->start = mapping.start - mapping.bias;
        module->file_offset = mapping.file_offset;
    }
    module->end = MAX_OF(module->end, mapping.end - mapping.bias);
    module->is_interpreter |= mapping.is_interpreter;
    module->is_executable |= mapping.is_executable;
    return id;
}

uint32_t catalog_python_function(struct catalog *catalog, const Raw__Function *function)
{
    struct function key = {FUNCTION_PYTHON, .first_line = MAX_OF(function->first_line, 0)};
    key.name = add_text(catalog, function->name.data, function->name.len);
    key.file = add_text(catalog, function->file.data, function->file.len);
    return add_function(catalog, key);
}

uint32_t catalog_python_location(struct catalog *catalog, uint32_t function, uint32_t line,
                                 uint32_t site)
{
    return add_location(catalog,
                        (struct location){.function = function, .line = line, .position = site});
}

uint32_t catalog_marker_location(struct catalog *catalog, uint32_t marker)
{
    static const char *const names[] = {
        [RAW_MARKER_TRUNCATED] = "[truncated]", [RAW_MARKER_UNWIND_FAILED] = "[unwind failed]",
        [RAW_MARKER_UNSAMPLED] = "[unsampled]", [RAW_MARKER_NO_PYTHON] = "[no Python frames]",
        [RAW_MARKER_UNMATCHED] = "[unmatched]",
    };
    if (marker < ARRAY_COUNT(names) && names[marker])
        buffer_put_string(&catalog->text, names[marker]);
    else
        buffer_printf(&catalog->text, "[marker %" PRIu32 "]", marker);
    struct function function = {FUNCTION_MARKER, .name = add_made_text(catalog)};
    return add_location(catalog, (struct location){.function = add_function(catalog, function)});
}

static void set_names(struct catalog *catalog, struct function *function, const char *symbol)
{
    /* A perf map holds free text, in which a suffix means nothing. */
    size_t length = function->kind == FUNCTION_JIT ? strlen(symbol) : name_stem_length(symbol);
    uint32_t stem = add_text(catalog, symbol, length);
    name_put_readable(&catalog->text, string_of(catalog, stem));
    function->name = add_made_text(catalog);
    function->system_name = stem == function->name ? 0 : stem;
}

static uint32_t add_unnamed_function(struct catalog *catalog, uint32_t module, uint64_t start)
{
    const char *path = string_of(catalog, catalog->modules.items[module - 1].path);
    buffer_printf(&catalog->text, "%s+0x%" PRIx64, text_base_name(path), start);
    struct function function = {FUNCTION_UNNAMED, add_made_text(catalog), .module = module};
    return add_function(catalog, function);
}

static uint32_t add_runtime_function(struct catalog *catalog, uint32_t module,
                                     const Raw__Symbol *symbol)
{
    const struct catalog_module *owner = &catalog->modules.items[module - 1];
    bool is_kernel = owner->kind == RAW__MAPPING__KIND__KERNEL;
    struct function function = {is_kernel ? FUNCTION_KERNEL : FUNCTION_JIT, owner->path,
                                .module = module};
    if (symbol) {
        AUTO_BUFFER struct buffer name = {0};
        buffer_put(&name, symbol->name.data, symbol->name.len);
        set_names(catalog, &function, buffer_string(&name));
        catalog->failed |= name.failed;
    }
    return add_function(catalog, function);
}

uint32_t catalog_native_location(struct catalog *catalog, uint32_t module, uint64_t address,
                                 const Raw__Symbol *symbol)
{
    if (catalog->failed)
        return 0;
    struct location location = {.module = module, .position = address};
    if (!has_file(catalog->modules.items[module - 1].kind))
        location.function = add_runtime_function(catalog, module, symbol);
    return add_location(catalog, location);
}

static struct error *resolve(struct catalog *catalog, struct resolver *resolver,
                             struct coverage *coverage)
{
    if (catalog->failed || !vector_resize(&coverage->modules, catalog->modules.count))
        return error_no_memory();
    for (uint32_t i = 0; i < catalog->modules.count; i++) {
        struct module_coverage *module = &coverage->modules.items[i];
        module->path = strdup(string_of(catalog, catalog->modules.items[i].path));
        if (!module->path)
            return error_no_memory();
        if (!has_file(catalog->modules.items[i].kind))
            continue;
        module->resolved = resolver_module(resolver, interner_get(&catalog->identities, i),
                                           interner_size(&catalog->identities, i));
        if (!module->resolved)
            return error_no_memory();
    }
    for (uint32_t id = 1; id <= interner_count(&catalog->locations); id++) {
        struct location location = location_of(catalog, id);
        if (!location.function &&
            !resolver_want(coverage->modules.items[location.module - 1].resolved,
                           location.position))
            return error_no_memory();
    }
    return resolver_run(resolver);
}

/* The state of catalog_write. */
struct writing {
    struct catalog *catalog;
    struct index_writer *writer;
    struct coverage *coverage;
    struct map names; /* From a module and its symbol to both names, which spares demangling. */
};

static uint32_t add_native_function(struct writing *writing, uint32_t module,
                                    const struct resolution *known,
                                    const struct resolved_frame *frame)
{
    struct catalog *catalog = writing->catalog;
    struct function function = {FUNCTION_NATIVE, .first_line = frame->first_line, .module = module};
    function.file = add_string(catalog, resolution_string(known, frame->function_file));
    uint64_t *names = map_slot(&writing->names, (uint64_t)module << 32 | frame->symbol);
    catalog->failed |= !names;
    if (names && *names) {
        function.name = (uint32_t)*names;
        function.system_name = (uint32_t)(*names >> 32);
    } else if (names) {
        set_names(catalog, &function, resolution_string(known, frame->symbol));
        *names = (uint64_t)function.system_name << 32 | function.name;
    }
    return add_function(catalog, function);
}

/* gcc may split a function and inline the part again, as if called from the function's heading. */
static bool calls_own_part(const struct resolved_frame *caller, const struct resolved_frame *callee)
{
    return caller->symbol == callee->symbol && caller->line == caller->first_line &&
           callee->line != callee->first_line;
}

/* `place` is null if nothing is known. */
static enum detail write_resolved_frames(struct writing *writing, uint32_t id,
                                         struct location location, const struct resolution *known,
                                         const struct resolved_place *place)
{
    static const struct resolved_frame unknown;
    const struct resolved_frame *frames =
        place ? &known->frames.items[place->first_frame] : &unknown;
    const struct resolved_frame *last = place ? &frames[place->frame_count - 1] : frames;
    uint32_t depth = 0;
    for (const struct resolved_frame *frame = frames; frame <= last; frame++) {
        if (frame < last && calls_own_part(frame, frame + 1))
            continue;
        uint32_t function =
            frame->symbol ? add_native_function(writing, location.module, known, frame)
                          : add_unnamed_function(writing->catalog, location.module,
                                                 place ? place->function_start : location.position);
        const char *file = resolution_string(known, frame->file);
        index_writer_add(writing->writer, INDEX_FRAMES, index_integer(id), index_integer(depth),
                         index_integer(function), index_optional_text(file, strlen(file)),
                         index_optional(frame->line));
        depth++;
    }
    if (!last->symbol)
        return DETAIL_NONE;
    return last->line ? DETAIL_LINE : DETAIL_NAME;
}

static enum detail write_recorded_frame(struct writing *writing, uint32_t id,
                                        struct location location)
{
    const struct catalog *catalog = writing->catalog;
    struct function function = function_of(catalog, location.function);
    index_writer_add(writing->writer, INDEX_FRAMES, index_integer(id), index_integer(0),
                     index_integer(location.function), optional_text(catalog, function.file),
                     index_optional(location.line));
    if (function.kind == FUNCTION_MARKER)
        return DETAIL_MARKER;
    if (location.module && function.name == catalog->modules.items[location.module - 1].path)
        return DETAIL_NONE;
    return location.line ? DETAIL_LINE : DETAIL_NAME;
}

static void write_location(struct writing *writing, uint32_t id)
{
    struct location location = location_of(writing->catalog, id);
    const struct resolver_module *resolved =
        location.function ? NULL : writing->coverage->modules.items[location.module - 1].resolved;
    const struct resolved_place *place =
        resolved ? resolver_find(resolved, location.position) : NULL;
    index_writer_add(writing->writer, INDEX_LOCATIONS, index_integer(id),
                     index_optional(location.module),
                     location.module ? index_integer(location.position) : index_optional(0),
                     index_integer(place && place->is_part));
    enum detail detail = resolved
                             ? write_resolved_frames(writing, id, location, &resolved->known, place)
                             : write_recorded_frame(writing, id, location);
    uint64_t samples = writing->catalog->leaf_samples.items[id];
    writing->coverage->samples[detail] += samples;
    if (location.module) {
        struct module_coverage *module = &writing->coverage->modules.items[location.module - 1];
        module->samples[detail] += samples;
        module->unnamed_locations += detail == DETAIL_NONE;
    }
}

static void write_functions(const struct catalog *catalog, struct index_writer *writer)
{
    for (uint32_t id = 1; id <= interner_count(&catalog->functions); id++) {
        struct function function = function_of(catalog, id);
        index_writer_add(
            writer, INDEX_FUNCTIONS, index_integer(id),
            index_string(function_kind_name(function.kind)), required_text(catalog, function.name),
            optional_text(catalog, function.system_name), optional_text(catalog, function.file),
            index_optional(function.first_line), index_optional(function.module));
    }
}

static void write_modules(const struct catalog *catalog, struct index_writer *writer)
{
    static const char *const kinds[] = {"elf", "pe", "vdso", "jit", "kernel"};
    uint32_t id = 0;
    vector_for_each (module, &catalog->modules) {
        index_writer_add(writer, INDEX_MODULES, index_integer(++id),
                         index_string(kinds[module->kind]), required_text(catalog, module->path),
                         optional_text(catalog, module->build_id),
                         index_integer(module->is_interpreter),
                         index_integer(module->is_executable), index_integer(module->start),
                         index_integer(module->end), index_integer(module->file_offset));
    }
}

struct error *catalog_write(struct catalog *catalog, struct resolver *resolver,
                            struct index_writer *writer, struct coverage *coverage_ret)
{
    struct error *error = resolve(catalog, resolver, coverage_ret);
    if (error)
        return error;
    struct writing writing = {.catalog = catalog, .writer = writer, .coverage = coverage_ret};
    for (uint32_t id = 1; id <= interner_count(&catalog->locations); id++)
        write_location(&writing, id);
    map_deinit(&writing.names);
    write_functions(catalog, writer);
    write_modules(catalog, writer);
    return catalog->failed ? error_no_memory() : NULL;
}
