/* A stack's shape is its parent's taken one frame on, and is remembered. So the work is linear. */
#include "convert/reshape.h"

#include "convert/paths.h"
#include "convert/selection.h"
#include "formats/base/text.h"

enum treatment {
    TREATMENT_UNKNOWN,
    TREATMENT_KEEP,
    TREATMENT_HIDE,
    TREATMENT_FOLD,
};

struct reshaped {
    uint32_t trunk;  /* What callees hang from. */
    uint32_t result; /* What a sample that ends here shows; 0 until needed. */
    bool is_known;
    bool is_importing; /* Frames were folded, and it is not yet known which module they load. */
};

void reshaper_deinit(struct reshaper *reshaper)
{
    vector_deinit(&reshaper->treatments);
    vector_deinit(&reshaper->shapes);
    vector_deinit(&reshaper->path);
}

bool reshaper_has_work(const struct reshaper *reshaper)
{
    return reshaper->keeps_only_own || reshaper->folds_imports || reshaper->hidden->codes.count;
}

static struct profile_function function_of(const struct profile *profile, uint32_t frame)
{
    return profile_function(profile, profile_frame(profile, frame).function);
}

static struct error *find_treatment(struct reshaper *reshaper, const struct profile *profile,
                                    uint32_t frame, enum treatment *treatment_ret)
{
    if (frame >= reshaper->treatments.count && !vector_resize(&reshaper->treatments, frame + 1))
        return error_no_memory();
    uint8_t *treatment = &reshaper->treatments.items[frame];
    if (*treatment == TREATMENT_UNKNOWN) {
        bool is_hidden =
            reshaper->keeps_only_own && profile_note(profile, frame).provenance != PROVENANCE_OWN;
        struct error *error =
            is_hidden ? NULL : selection_search_frame(reshaper->hidden, profile, frame, &is_hidden);
        if (error)
            return error;
        struct profile_function function = function_of(profile, frame);
        bool is_folded = reshaper->folds_imports && function.kind == FUNCTION_PYTHON &&
                         paths_is_import_machinery(profile_text(profile, function.file));
        *treatment = is_hidden ? TREATMENT_HIDE : is_folded ? TREATMENT_FOLD : TREATMENT_KEEP;
    }
    *treatment_ret = *treatment;
    return NULL;
}

/* Makes a marker of text that may be the profile's own. */
static uint32_t add_marker(struct profile *profile, const char *before, uint32_t text,
                           const char *after)
{
    AUTO_FREE char *name = text_format("%s%s%s", before, profile_text(profile, text), after);
    profile->failed |= !name;
    return name ? profile_add_marker(profile, name) : 0;
}

static bool is_in_extension(const struct profile *profile, uint32_t frame)
{
    struct profile_module module = profile_module(profile, function_of(profile, frame).module);
    const char *path = profile_text(profile, module.path);
    return strstr(path, ".cpython-") || strstr(path, ".abi3.") || strstr(path, ".pyd");
}

/* `loaded` is the first frame after importlib's, or 0. Only a module's own code tells its name. */
static uint32_t import_marker(struct profile *profile, uint32_t loaded)
{
    struct function_note note = profile_note(profile, loaded);
    if (!is_in_extension(profile, loaded) &&
        strcmp(profile_text(profile, function_of(profile, loaded).name), "<module>") != 0)
        note = (struct function_note){0};
    uint32_t marker =
        add_marker(profile, "import ", note.module, note.module ? "" : "(finding and reading)");
    profile_add_note(
        profile, profile_frame(profile, marker).function,
        (struct function_note){.is_import = true, .module = note.module, .package = note.package});
    return marker;
}

/* The interpreter's and the loader's part of an import is folded with importlib's. */
static bool belongs_to_import(const struct profile *profile, uint32_t frame)
{
    return function_of(profile, frame).kind != FUNCTION_PYTHON &&
           !is_in_extension(profile, frame) &&
           profile_note(profile, frame).provenance == PROVENANCE_RUNTIME;
}

static struct error *add_unless_hidden(struct reshaper *reshaper, struct profile *profile,
                                       uint32_t frame, struct reshaped *shape)
{
    enum treatment treatment = TREATMENT_HIDE;
    struct error *error = find_treatment(reshaper, profile, frame, &treatment);
    if (treatment == TREATMENT_KEEP)
        shape->trunk = tree_child(&profile->stacks, shape->trunk, frame);
    return error;
}

/* `loaded` is as for import_marker. */
static struct error *end_import(struct reshaper *reshaper, struct profile *profile, uint32_t loaded,
                                struct reshaped *shape)
{
    if (!shape->is_importing)
        return NULL;
    shape->is_importing = false;
    return add_unless_hidden(reshaper, profile, import_marker(profile, loaded), shape);
}

static struct error *add_frame(struct reshaper *reshaper, struct profile *profile, uint32_t frame,
                               struct reshaped *shape)
{
    enum treatment treatment = TREATMENT_KEEP;
    struct error *error = find_treatment(reshaper, profile, frame, &treatment);
    shape->is_importing |= treatment == TREATMENT_FOLD;
    if (error || treatment == TREATMENT_FOLD ||
        (shape->is_importing && belongs_to_import(profile, frame)))
        return error;
    error = end_import(reshaper, profile, frame, shape);
    return error ? error : add_unless_hidden(reshaper, profile, frame, shape);
}

/* What shows of a stack whose frames are all left out. */
static uint32_t stand_in(struct profile *profile, uint32_t stack)
{
    uint32_t package = profile_stack_package(profile, stack);
    /* A stack of markers alone, such as [unsampled], says what it is. */
    if (!package)
        return stack;
    uint32_t marker = add_marker(profile, "[", package, "]");
    profile_add_note(profile, profile_frame(profile, marker).function,
                     (struct function_note){.package = package});
    return tree_child(&profile->stacks, TREE_ROOT, marker);
}

struct error *reshaper_apply(struct reshaper *reshaper, struct profile *profile, uint32_t *stack)
{
    if (*stack >= reshaper->shapes.count && !vector_resize(&reshaper->shapes, *stack + 1))
        return error_no_memory();
    struct reshaped *shapes = reshaper->shapes.items;
    uint32_t known = *stack;
    reshaper->path.count = 0;
    for (; known != TREE_ROOT && !shapes[known].is_known;
         known = profile->stacks.nodes.items[known].parent) {
        if (!vector_append(&reshaper->path, known))
            return error_no_memory();
    }
    struct reshaped shape = {shapes[known].trunk, 0, true, shapes[known].is_importing};
    for (size_t i = reshaper->path.count; i-- > 0;) {
        uint32_t node = reshaper->path.items[i];
        struct error *error =
            add_frame(reshaper, profile, profile->stacks.nodes.items[node].item, &shape);
        if (error)
            return error;
        shapes[node] = shape;
    }
    if (!shapes[*stack].result) {
        struct error *error = end_import(reshaper, profile, 0, &shape);
        if (error)
            return error;
        shapes[*stack].result = shape.trunk ? shape.trunk : stand_in(profile, *stack);
    }
    *stack = shapes[*stack].result;
    return NULL;
}
