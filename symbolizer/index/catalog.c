#include "symbolizer/index/catalog.h"

#include <inttypes.h>

#include "formats/base/text.h"
#include "formats/index/function_kind.h"
#include "symbolizer/index/jitdump_lines.h"
#include "symbolizer/index/layers.h"
#include "symbolizer/lookup/names.h"
#include "symbolizer/source/cython_frames.h"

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

/* All JIT code without an object is one module. So is the code of a kind that a later recorder may
 * add. */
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
        module->has_object = has_file(mapping.kind) || mapping.image.len;
        module->path = add_text(catalog, mapping.path.data, mapping.path.len);
        text_put_hex(&catalog->text, mapping.build_id.data, mapping.build_id.len);
        module->build_id = add_made_text(catalog);
        /* An image's debug information comes from the recording, whatever its path. */
        if (mapping.file_stamp.len == sizeof(module->stamp) && !mapping.image.len)
            memcpy(&module->stamp, mapping.file_stamp.data, sizeof(module->stamp));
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

uint32_t catalog_jit_module(struct catalog *catalog, const Raw__Symbol *symbol)
{
    Raw__Mapping mapping = RAW__MAPPING__INIT;
    mapping.kind = RAW__MAPPING__KIND__ANONYMOUS;
    mapping.start = symbol->start;
    mapping.end = symbol->start + symbol->size;
    mapping.image = symbol->object;
    return catalog_module(catalog, &mapping);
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
                                     const Raw__Symbol *symbol, const char *file)
{
    const struct catalog_module *owner = &catalog->modules.items[module - 1];
    bool is_kernel = owner->kind == RAW__MAPPING__KIND__KERNEL;
    struct function function = {is_kernel ? FUNCTION_KERNEL : FUNCTION_JIT, owner->path,
                                .file = add_string(catalog, file), .module = module};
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
    if (!catalog->modules.items[module - 1].has_object) {
        struct jit_line source = jitdump_lines_find(symbol, address);
        location.function = add_runtime_function(catalog, module, symbol, source.file);
        location.line = source.line;
    }
    return add_location(catalog, location);
}

/* Zeroed unless the file at its path is, or lately was, the one that rec saw. */
static struct file_facts find_original(const struct catalog_module *module,
                                       struct resolver_module *resolved, const char *path)
{
    struct file_facts now;
    if (file_facts_read(path, &now))
        resolved->facts = now;
    struct source_proof stamp = source_stamp_binary(&resolved->facts);
    bool is_same = resolved->facts.size && memcmp(&stamp, &module->stamp, sizeof(stamp)) == 0;
    return is_same ? resolved->facts : (struct file_facts){0};
}

struct error *catalog_want(struct catalog *catalog, struct resolver *resolver,
                           struct coverage *coverage_ret)
{
    if (catalog->failed || !vector_resize(&coverage_ret->modules, catalog->modules.count))
        return error_no_memory();
    for (uint32_t i = 0; i < catalog->modules.count; i++) {
        struct module_coverage *module = &coverage_ret->modules.items[i];
        module->path = strdup(string_of(catalog, catalog->modules.items[i].path));
        if (!module->path)
            return error_no_memory();
        module->is_jit = catalog->modules.items[i].kind == RAW__MAPPING__KIND__ANONYMOUS;
        if (!catalog->modules.items[i].has_object)
            continue;
        module->resolved = resolver_module(resolver, interner_get(&catalog->identities, i),
                                           interner_size(&catalog->identities, i));
        if (!module->resolved)
            return error_no_memory();
        catalog->modules.items[i].original =
            find_original(&catalog->modules.items[i], module->resolved, module->path);
    }
    for (uint32_t id = 1; id <= interner_count(&catalog->locations); id++) {
        struct location location = location_of(catalog, id);
        if (!location.function &&
            !resolver_want(coverage_ret->modules.items[location.module - 1].resolved,
                           location.position))
            return error_no_memory();
    }
    return NULL;
}

/* The state of catalog_write. */
struct writing {
    struct catalog *catalog;
    struct index_writer *writer;
    struct coverage *coverage;
    struct map names; /* From a module and its symbol to both names, which spares demangling. */
    struct native_sources *sources;
    struct cython_frames cython;
    struct map cython_headings; /* From a function to its file and first line. */
    struct layers layers;
};

static uint32_t add_native_function(struct writing *writing, uint32_t module,
                                    const struct resolution *known,
                                    const struct resolved_frame *frame)
{
    struct catalog *catalog = writing->catalog;
    struct module_coverage *coverage = &writing->coverage->modules.items[module - 1];
    struct function function = {coverage->is_jit ? FUNCTION_JIT : FUNCTION_NATIVE,
                                .first_line = frame->first_line, .module = module};
    function.file = add_string(catalog, resolution_string(known, frame->function_file));
    uint64_t *names = map_slot(&writing->names, (uint64_t)module << 32 | frame->symbol);
    catalog->failed |= !names;
    if (names && *names) {
        function.name = (uint32_t)*names;
        function.system_name = (uint32_t)(*names >> 32);
    } else if (names) {
        set_names(catalog, &function, resolution_string(known, frame->symbol));
        coverage->is_numba |= name_is_numba(resolution_string(known, frame->symbol));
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

/* Only some of its layers know where it begins, so that is no part of its key. */
static uint32_t add_cython_function(struct writing *writing, uint32_t module,
                                    const struct native_place *place)
{
    struct catalog *catalog = writing->catalog;
    struct function function = {FUNCTION_NATIVE, add_string(catalog, place->name),
                                .module = module};
    uint32_t id = add_function(catalog, function);
    uint64_t *heading = map_slot(&writing->cython_headings, id);
    catalog->failed |= !heading;
    if (heading && !(uint32_t)*heading && place->function_file[0])
        *heading = (uint64_t)add_string(catalog, place->function_file) << 32 | place->first_line;
    return id;
}

struct named_frame {
    uint32_t function;
    uint32_t file;
    uint32_t line;
    enum cython_layer layer;
};

/* `start` is that of the function, in case it has no name. */
static struct named_frame name_frame(struct writing *writing, uint32_t module,
                                     const struct resolution *known,
                                     const struct resolved_frame *frame, uint64_t start)
{
    struct catalog *catalog = writing->catalog;
    const struct file_facts *original = &catalog->modules.items[module - 1].original;
    struct native_place place = {
        .binary = original->size ? original : NULL,
        .name = resolution_string(known, frame->symbol),
        .function_file = resolution_string(known, frame->function_file),
        .first_line = frame->first_line,
        .file = resolution_string(known, frame->file),
        .line = frame->line,
    };
    struct named_frame named = {
        .layer = cython_frames_translate(&writing->cython, &known->strings, &place)};
    if (named.layer)
        named.function = add_cython_function(writing, module, &place);
    else if (frame->symbol)
        named.function = add_native_function(writing, module, known, frame);
    else
        named.function = add_unnamed_function(catalog, module, start);
    named.file = add_string(catalog, place.file);
    named.line = place.line;
    if (!catalog->failed) {
        place.name = string_of(catalog, function_of(catalog, named.function).name);
        native_sources_add(writing->sources, &place);
    }
    return named;
}

static void write_frame(const struct writing *writing, uint32_t location, uint32_t depth,
                        struct named_frame frame)
{
    index_writer_add(writing->writer, INDEX_FRAMES, index_integer(location), index_integer(depth),
                     index_integer(frame.function), optional_text(writing->catalog, frame.file),
                     index_optional(frame.line));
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
    struct named_frame outermost = {0};
    struct named_frame waiting = {0}; /* Until the next shows whether it is only an outer layer. */
    for (const struct resolved_frame *frame = frames; frame <= last; frame++) {
        if (frame < last && calls_own_part(frame, frame + 1))
            continue;
        if (cython_is_relay(resolution_string(known, frame->symbol))) {
            if (frames < last)
                continue;
            layers_add_relay(&writing->layers, id);
        }
        struct named_frame named = name_frame(writing, location.module, known, frame,
                                              place ? place->function_start : location.position);
        if (waiting.function &&
            (waiting.function != named.function || waiting.layer >= named.layer))
            write_frame(writing, id, depth++, waiting);
        waiting = named;
        outermost = depth ? outermost : named;
    }
    write_frame(writing, id, depth, waiting);
    if (outermost.layer)
        layers_add(&writing->layers, id, outermost.function, outermost.layer, depth == 0);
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

static void write_functions(const struct writing *writing)
{
    const struct catalog *catalog = writing->catalog;
    for (uint32_t id = 1; id <= interner_count(&catalog->functions); id++) {
        struct function function = function_of(catalog, id);
        const uint64_t *heading = map_find(&writing->cython_headings, id);
        if (heading) {
            function.file = (uint32_t)(*heading >> 32);
            function.first_line = (uint32_t)*heading;
        }
        index_writer_add(
            writing->writer, INDEX_FUNCTIONS, index_integer(id),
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

struct error *catalog_write(struct catalog *catalog, struct source_output *output,
                            struct native_sources *sources, struct coverage *coverage)
{
    struct writing writing = {
        .catalog = catalog,
        .writer = output->writer,
        .coverage = coverage,
        .sources = sources,
        .cython.output = output,
    };
    for (uint32_t id = 1; id <= interner_count(&catalog->locations); id++)
        write_location(&writing, id);
    catalog->failed |= !layers_join(&writing.layers, writing.writer);
    write_functions(&writing);
    write_modules(catalog, writing.writer);
    map_deinit(&writing.names);
    map_deinit(&writing.cython_headings);
    cython_frames_deinit(&writing.cython);
    return catalog->failed ? error_no_memory() : NULL;
}
