#include "symbolizer/command/report.h"

#include <inttypes.h>

#include "formats/base/message.h"
#include "formats/base/text.h"
#include "symbolizer/command/jit_advice.h"
#include "symbolizer/command/options.h"
#include "symbolizer/command/packages.h"

enum {
    MOST_MODULES_LISTED = 10,
    MOST_MODULE_WARNINGS = 20,
    /* The shares of the samples from which a module is worth the one line of report_briefly. */
    LEAST_BROKEN_PERCENT = 1,
    LEAST_STRIPPED_PERCENT = 20,
};

void report_recording(const struct recording *recording, size_t first_warning)
{
    for (size_t i = first_warning; i < interner_count(&recording->warnings); i++)
        message_print(TOOL, "warning: %s: %s", recording->chunks.name,
                      interner_get(&recording->warnings, (uint32_t)i));
}

static bool needs_warning(const struct resolver_module *module)
{
    return module && !module->was_reported &&
           (module->problem || module->source <= SOURCE_REPLACED);
}

static void report_absent(const struct resolver_module *module, const char *path)
{
    const Raw__Mapping *identity = module->identity;
    if (!identity->build_id.len && !identity->content_id.len && !identity->pe) {
        message_print(TOOL, "warning: %s has no names, since rec could not identify the file",
                      path);
        return;
    }
    if (identity->kind != RAW__MAPPING__KIND__PE && !object_reads_elf) {
        message_print(
            TOOL, "warning: %s has no names: make the index on Linux, where symb reads ELF", path);
        return;
    }
    AUTO_BUFFER struct buffer id = {0};
    if (identity->build_id.len) {
        buffer_put_string(&id, " (build id ");
        text_put_hex(&id, identity->build_id.data, identity->build_id.len);
        buffer_put_string(&id, ")");
    }
    message_print(TOOL,
                  "warning: %s %s: put the recorded file%s or its debug file in a folder, and run"
                  " symb with --search FOLDER",
                  path,
                  module->source == SOURCE_REPLACED ? "is not the file that was recorded"
                                                    : "was not found",
                  buffer_string(&id));
}

void report_module(struct resolver_module *module, const char *path)
{
    if (!needs_warning(module))
        return;
    module->was_reported = true;
    if (module->problem)
        message_print(TOOL, "warning: %s: %s", path, module->problem);
    else
        report_absent(module, path);
}

void report_modules(const struct coverage *coverage)
{
    size_t count = 0;
    vector_for_each (module, &coverage->modules) {
        if (!needs_warning(module->resolved))
            continue;
        if (++count <= MOST_MODULE_WARNINGS)
            report_module(module->resolved, module->path);
        module->resolved->was_reported = true;
    }
    if (count > MOST_MODULE_WARNINGS)
        message_print(TOOL, "warning: %" PRIu64 " more modules are missing or damaged",
                      (uint64_t)(count - MOST_MODULE_WARNINGS));
}

/* Null if the module has all that it could have. */
static const char *lack_of(const struct module_coverage *module)
{
    if (!module->resolved || module->is_jit)
        return module->unnamed_locations ? "no names were recorded" : NULL;
    if (module->resolved->problem)
        return "incomplete debug information";
    switch (module->resolved->source) {
    case SOURCE_MISSING:
        return "not found";
    case SOURCE_REPLACED:
        return "replaced";
    case SOURCE_SYMBOLS:
        return module->unnamed_locations ? "stripped" : "no debug information";
    default:
        return module->samples[DETAIL_NONE] ? "partial debug information" : NULL;
    }
}

static int compare_worst_first(const void *first, const void *second)
{
    const struct module_coverage *a = first;
    const struct module_coverage *b = second;
    for (int detail = DETAIL_NONE; detail > DETAIL_LINE; detail--) {
        if (a->samples[detail] != b->samples[detail])
            return a->samples[detail] < b->samples[detail] ? 1 : -1;
    }
    if (a->unnamed_locations != b->unnamed_locations)
        return a->unnamed_locations < b->unnamed_locations ? 1 : -1;
    return strcmp(a->path, b->path);
}

static double percent(uint64_t part, uint64_t total)
{
    return total ? 100.0 * (double)part / (double)total : 0;
}

static uint64_t samples_of_code(const uint64_t *samples)
{
    return samples[DETAIL_LINE] + samples[DETAIL_NAME] + samples[DETAIL_NONE];
}

/* A module that was not found, or is damaged, needs something else than a package. */
static bool put_remedy(struct buffer *out, const struct module_coverage *module)
{
    return module->resolved && module->resolved->source == SOURCE_SYMBOLS &&
           !module->resolved->problem && packages_put_command(out, module->path);
}

static void list_lacking_modules(struct coverage *coverage, uint64_t total)
{
    size_t count = 0;
    vector_sort(&coverage->modules, compare_worst_first);
    vector_for_each (module, &coverage->modules) {
        const char *lack = lack_of(module);
        if (!lack || ++count > MOST_MODULES_LISTED)
            continue;
        if (count == 1) {
            message_print(TOOL, "some native code lacks names or lines; its time and its Python"
                                " callers are all there:");
            message_print(TOOL, "  no name   no line  module");
        }
        AUTO_BUFFER struct buffer remedy = {0};
        bool has_remedy = put_remedy(&remedy, module);
        message_print(TOOL, "  %5.1f %%   %5.1f %%  %s (%s)%s%s",
                      percent(module->samples[DETAIL_NONE], total),
                      percent(module->samples[DETAIL_NAME], total), module->path, lack,
                      has_remedy ? ": " : "", buffer_string(&remedy));
    }
    if (count > MOST_MODULES_LISTED)
        message_print(TOOL, "  and %" PRIu64 " more that lack less, which are not listed",
                      (uint64_t)(count - MOST_MODULES_LISTED));
    if (count)
        message_print(TOOL, "to get them, install debug packages, set DEBUGINFOD_URLS or use"
                            " --search, and run symb again");
}

void report_coverage(struct coverage *coverage, const char *index_path)
{
    uint64_t total = samples_of_code(coverage->samples);
    const char *name = strcmp(index_path, "-") == 0 ? "the index" : index_path;
    if (!total) {
        message_print(TOOL, "wrote %s, with no samples of code", name);
        return;
    }
    message_print(TOOL, "wrote %s: %" PRIu64 " sample%s", name, total, total == 1 ? "" : "s");
    list_lacking_modules(coverage, total);
    jit_advice_print(coverage);
}

bool report_briefly(struct coverage *coverage, bool is_quiet)
{
    uint64_t total = samples_of_code(coverage->samples);
    vector_sort(&coverage->modules, compare_worst_first);
    vector_for_each (module, &coverage->modules) {
        const uint64_t *samples = module->samples;
        double share = percent(samples[DETAIL_NONE] + samples[DETAIL_NAME], total);
        if (needs_warning(module->resolved) && share >= LEAST_BROKEN_PERCENT) {
            report_module(module->resolved, module->path);
            return true;
        }
    }
    if (!is_quiet && jit_advice_print(coverage))
        return true;
    const struct module_coverage *worst = coverage->modules.items;
    double share = coverage->modules.count ? percent(worst->samples[DETAIL_NONE], total) : 0;
    AUTO_BUFFER struct buffer remedy = {0};
    if (is_quiet || share < LEAST_STRIPPED_PERCENT || !put_remedy(&remedy, worst))
        return false;
    message_print(TOOL, "for names inside %s: %s, then run symb", text_base_name(worst->path),
                  buffer_string(&remedy));
    return true;
}
