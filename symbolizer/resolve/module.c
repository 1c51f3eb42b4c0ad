#include "symbolizer/resolve/module.h"

struct module {
    struct object *binary;
    struct object *debug;
    bool is_replaced;
    struct symbol_table symbols;
    bool has_bounds;
    struct symbol_table bounds;
};

struct module *module_create(const Raw__Mapping *identity, const struct search_paths *paths,
                             enum module_effort effort)
{
    struct module *module = calloc(1, sizeof(*module));
    (void)effort;
    if (!module)
        return NULL;
    if (identity->kind == RAW__MAPPING__KIND__VDSO)
        module->binary = object_open_image(identity->image.data, identity->image.len);
    else
        module->binary = search_binary(paths, identity, &module->is_replaced);
    module->debug = search_debug_file(paths, identity, module->binary);
    struct object *objects[] = {module->binary, module->debug};
    for (size_t i = 0; i < ARRAY_COUNT(objects); i++) {
        if (objects[i] && !objects[i]->format->add_symbols(objects[i], &module->symbols)) {
            module_destroy(module);
            return NULL;
        }
    }
    symbol_table_sort(&module->symbols);
    return module;
}

void module_destroy(struct module *module)
{
    if (!module)
        return;
    symbol_table_deinit(&module->symbols);
    symbol_table_deinit(&module->bounds);
    object_destroy(module->binary);
    object_destroy(module->debug);
    free(module);
}

enum module_source module_source(const struct module *module)
{
    if (module->binary || module->debug)
        return SOURCE_SYMBOLS;
    return module->is_replaced ? SOURCE_REPLACED : SOURCE_MISSING;
}

const char *module_problem(const struct module *module)
{
    return module->binary && module->binary->damage ? module->binary->damage->message : "";
}

uint64_t module_bytes(const struct module *module)
{
    return module->binary ? module->binary->size : 0;
}

void module_resolve(struct module *module, const uint64_t *addresses, size_t count,
                    struct resolution *out)
{
    if (!module->has_bounds && module->binary) {
        out->failed |= !module->binary->format->add_bounds(module->binary, &module->bounds);
        symbol_table_sort(&module->bounds);
        module->has_bounds = true;
    }
    for (size_t i = 0; i < count; i++) {
        const struct symbol *symbol = symbol_table_find(&module->symbols, addresses[i]);
        if (!symbol)
            symbol = symbol_table_find(&module->bounds, addresses[i]);
        resolution_add_place(out, addresses[i], symbol ? symbol->start : addresses[i]);
        resolution_add_frame(out, (struct resolved_frame){.symbol = resolution_add_string(
                                                              out, symbol ? symbol->name : NULL)});
    }
}
