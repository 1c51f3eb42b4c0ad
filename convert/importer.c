#include "convert/importer.h"

#include "convert/role.h"
#include "formats/base/text.h"

struct error *importer_init(struct importer *importer, const struct index *index,
                            struct profile *profile, struct detail detail)
{
    *importer = (struct importer){
        .index = index,
        .profile = profile,
        .detail = detail,
        .path_skips = calloc(interner_count(&index->strings), sizeof(uint32_t)),
        .provenances = calloc(index->functions.count, 1),
        .functions = calloc(index->functions.count, sizeof(uint32_t)),
        .frames = calloc(index->frames.count + 1, sizeof(*importer->frames)),
    };
    bool ok = importer->path_skips && importer->provenances && importer->functions &&
              importer->frames &&
              (detail.whole_paths || paths_shorten(index, &detail.survey->namesakes,
                                                   !detail.is_comparison, importer->path_skips));
    if (!ok)
        return error_no_memory();
    return detail.notes ? ownership_judge(index, detail.own, detail.survey->has_own_files,
                                          importer->provenances)
                        : NULL;
}

void importer_deinit(struct importer *importer)
{
    free(TAKE(importer->path_skips));
    free(TAKE(importer->provenances));
    free(TAKE(importer->functions));
    free(TAKE(importer->frames));
}

uint32_t import_text(struct importer *importer, uint32_t text)
{
    return profile_add_text(importer->profile, index_text(importer->index, text));
}

uint32_t import_path(struct importer *importer, uint32_t path)
{
    return profile_add_text(importer->profile,
                            index_text(importer->index, path) + importer->path_skips[path]);
}

uint32_t import_module(struct importer *importer, uint32_t id)
{
    const struct index_module *source = &importer->index->modules.items[id];
    struct profile_module module = {0};
    if (importer->detail.binaries) {
        module.start_address = source->start_address;
        module.end_address = source->end_address;
        module.file_offset = source->file_offset;
        module.path = import_text(importer, source->path);
        module.build_id = import_text(importer, source->build_id);
    } else {
        const char *path = index_text(importer->index, source->path);
        module.path = profile_add_text(importer->profile, text_base_name(path));
    }
    return profile_add(importer->profile, modules, &module);
}

uint32_t import_thread(struct importer *importer, uint32_t id)
{
    const struct index *index = importer->index;
    const struct index_thread *source = &index->threads.items[id];
    const struct index_process *owner = &index->processes.items[source->process];
    struct profile_process process = {.pid = owner->pid};
    process.host = import_text(importer, index->recording.host);
    process.command = import_text(importer, owner->command);
    process.python_version = import_text(importer, owner->python_version);
    struct profile_thread thread = {
        .process = profile_add(importer->profile, processes, &process),
        .tid = source->tid,
        .name = import_text(importer, source->name),
    };
    return profile_add_thread(importer->profile, thread);
}

uint32_t import_tag_set(struct importer *importer, uint32_t position)
{
    struct index_tag_set set = importer->index->tag_sets.items[position];
    uint32_t node = TREE_ROOT;
    for (uint32_t i = 0; i < set.tag_count; i++) {
        struct index_tag source = importer->index->tags.items[set.first_tag + i];
        struct profile_tag tag;
        tag.key = import_text(importer, source.key);
        tag.value = import_text(importer, source.value);
        node = tree_child(&importer->profile->tag_sets, node,
                          profile_add(importer->profile, tags, &tag));
    }
    return node;
}

static struct function_note note_of(struct importer *importer, uint32_t id)
{
    const struct index *index = importer->index;
    const struct index_function *function = &index->functions.items[id];
    const struct index_module *module = &index->modules.items[function->module];
    struct function_note note = {
        .provenance = importer->provenances[id],
        .is_dispatch =
            role_of(index, function) >= ROLE_BRIDGE && role_of(index, function) != ROLE_WORK,
    };
    bool is_python = function->kind == FUNCTION_PYTHON;
    const char *path = index_text(index, is_python ? function->file : module->path);
    size_t skip = paths_library_skip(path);
    if (!skip && is_python && !importer->detail.whole_paths)
        skip = importer->path_skips[function->file];
    else if (!skip)
        skip = (size_t)(text_base_name(path) - path);
    AUTO_BUFFER struct buffer name = {0};
    if (module->is_interpreter)
        buffer_put_string(&name, "interpreter");
    else
        paths_put_module_name(&name, path + skip);
    const char *text = buffer_string(&name);
    struct profile *profile = importer->profile;
    note.module = profile_add_text(profile, text);
    note.package = profile_intern(profile, &profile->strings, text, strcspn(text, "."));
    profile->failed |= name.failed;
    return note;
}

static uint32_t import_function(struct importer *importer, uint32_t id)
{
    if (importer->functions[id])
        return importer->functions[id];
    const struct index_function *source = &importer->index->functions.items[id];
    struct profile_function function = {.kind = source->kind};
    function.name = import_text(importer, source->name);
    if (importer->detail.binaries && source->system_name != source->name)
        function.system_name = import_text(importer, source->system_name);
    function.file = import_path(importer, source->file);
    function.first_line = importer->detail.first_lines ? source->first_line : 0;
    function.module = import_module(importer, source->module);
    importer->functions[id] = profile_add(importer->profile, functions, &function);
    if (importer->detail.notes)
        profile_add_note(importer->profile, importer->functions[id], note_of(importer, id));
    return importer->functions[id];
}

uint32_t import_frame(struct importer *importer, const struct index_location *location,
                      uint32_t depth, bool is_inlined)
{
    uint32_t *id = &importer->frames[location->first_frame + depth][is_inlined];
    if (*id)
        return *id;
    const struct index_frame *source =
        &importer->index->frames.items[location->first_frame + depth];
    uint32_t file = importer->index->functions.items[source->function].file;
    struct profile_frame frame = {
        .function = import_function(importer, source->function),
        .is_inlined = is_inlined,
    };
    if (importer->detail.lines) {
        file = source->file ? source->file : file;
        frame.line = file ? source->line : 0;
        frame.address = importer->detail.binaries ? location->address : 0;
    }
    frame.file = import_path(importer, file);
    *id = profile_add(importer->profile, frames, &frame);
    return *id;
}
