#include "convert/paths.h"

#include <ctype.h>
#include <strings.h>

#include "formats/base/text.h"

enum {
    MAX_SCRIPT_FOLDERS = 16,
    MAX_ADDED_FOLDERS = 8,
};

/* The files whose top-level code starts a stack. Python imports from their folders. */
struct scripts {
    const char *paths[MAX_SCRIPT_FOLDERS];
    size_t count;
};

static size_t folder_size(const char *path)
{
    return (size_t)(text_base_name(path) - path);
}

/* Moves a skip back by one folder. */
static size_t with_one_more_folder(const char *path, size_t skip)
{
    skip -= skip > 0;
    while (skip > 0 && !text_is_separator(path, skip - 1))
        skip--;
    return skip;
}

static bool is_named(const char *folder, size_t size, const char *name)
{
    return size == strlen(name) && memcmp(folder, name, size) == 0;
}

/* Python310 and python-3.10, Miniconda3, and the environments of conda and pyenv. */
static bool is_windows_prefix(const char *parent, const char *folder)
{
    size_t size = strcspn(folder, "/\\");
    if (strncasecmp(folder, "python", 6) == 0)
        return isdigit((unsigned char)folder[6 + (folder[6] == '-')]);
    return (size > 6 && (is_named(folder + size - 6, 6, "conda3") ||
                         is_named(folder + size - 6, 6, "forge3"))) ||
           strncmp(parent, "envs\\", 5) == 0 || strncmp(parent, "versions\\", 9) == 0;
}

size_t paths_library_skip(const char *path)
{
    size_t skip = 0;
    bool after_lib = false;
    const char *parent = "";
    const char *grandparent = "";
    for (size_t at = 0, size; size = strcspn(path + at, "/\\"), path[at + size]; at += size + 1) {
        const char *folder = path + at;
        bool is_versioned = strncmp(folder, "python", 6) == 0 && isdigit((unsigned char)folder[6]);
        /* To 3.10 Windows spells it `lib`, as users do a folder of their own. */
        bool is_windows_lib =
            is_named(folder, size, "Lib") ||
            (strncmp(folder, "lib\\", 4) == 0 && is_windows_prefix(grandparent, parent));
        if (is_named(folder, size, "site-packages") || is_named(folder, size, "dist-packages") ||
            is_windows_lib || (after_lib && is_versioned))
            skip = at + size + 1;
        grandparent = parent;
        parent = folder;
        after_lib = is_named(folder, size, "lib") || is_named(folder, size, "lib64");
    }
    return skip;
}

size_t paths_installation_size(const char *path)
{
    size_t library = paths_library_skip(path);
    size_t installation = 0;
    for (size_t at = 0, size; at < library; at += size + 1) {
        size = strcspn(path + at, "/\\");
        if (is_named(path + at, size, "lib") || is_named(path + at, size, "lib64") ||
            is_named(path + at, size, "Lib"))
            installation = at;
    }
    return installation;
}

bool paths_is_import_machinery(const char *path)
{
    static const char *const starts[] = {"<frozen importlib._bootstrap", "<frozen zipimport",
                                         "importlib/_bootstrap",         "importlib\\_bootstrap",
                                         "importlib/__init__.py",        "importlib\\__init__.py"};
    size_t library = paths_library_skip(path);
    for (size_t i = 0; (library || *path == '<') && i < ARRAY_COUNT(starts); i++) {
        if (strncmp(path + library, starts[i], strlen(starts[i])) == 0)
            return true;
    }
    return false;
}

void paths_put_module_name(struct buffer *out, const char *path)
{
    if (strncmp(path, "<frozen ", strlen("<frozen ")) == 0) {
        path += strlen("<frozen ");
        buffer_put(out, path, strcspn(path, ">"));
        return;
    }
    if (strncmp(path, "lib-dynload/", strlen("lib-dynload/")) == 0)
        path += strlen("lib-dynload/");
    size_t name = folder_size(path);
    size_t size = name && strcmp(path + name, "__init__.py") == 0
                      ? name - 1
                      : name + strcspn(path + name, ".");
    for (size_t at = 0; at < size; at++)
        buffer_put_u8(out, text_is_separator(path, at) ? '.' : (uint8_t)path[at]);
}

static bool is_shared(const struct namesakes *namesakes, const char *ending)
{
    return interner_find(&namesakes->shared, ending, strlen(ending)) != INTERNER_NONE;
}

static size_t python_skip(const char *path, const struct scripts *scripts,
                          const struct namesakes *namesakes)
{
    size_t skip = paths_library_skip(path);
    if (skip || path[0] == '<')
        return skip;
    for (size_t i = 0; i < scripts->count; i++) {
        size_t size = folder_size(scripts->paths[i]);
        if (size > skip && strncmp(path, scripts->paths[i], size) == 0)
            skip = size;
    }
    if (skip)
        return skip;
    skip = folder_size(path);
    if (strcmp(path + skip, "__init__.py") == 0)
        skip = with_one_more_folder(path, skip);
    while (skip && is_shared(namesakes, path + skip))
        skip = with_one_more_folder(path, skip);
    return skip;
}

void namesakes_deinit(struct namesakes *namesakes)
{
    interner_deinit(&namesakes->paths);
    interner_deinit(&namesakes->endings);
    interner_deinit(&namesakes->shared);
}

struct roll {
    struct namesakes *namesakes;
    const char *host;
    bool is_base;
    struct buffer key;
    bool failed;
};

/* Adds the text, under the roll's side and host. Returns whether it is new there. */
static bool add_for_host(struct roll *roll, struct interner *set, const char *text)
{
    size_t count = interner_count(set);
    buffer_clear(&roll->key);
    buffer_printf(&roll->key, "%d%s\n%s", roll->is_base, roll->host, text);
    uint32_t id = interner_add_string(set, buffer_string(&roll->key));
    roll->failed |= roll->key.failed || id == INTERNER_NONE;
    return id == count;
}

static void add_path(struct roll *roll, const char *path)
{
    struct namesakes *namesakes = roll->namesakes;
    if (paths_library_skip(path) || !add_for_host(roll, &namesakes->paths, path))
        return;
    size_t skip = folder_size(path);
    for (size_t folders = 0; folders < MAX_ADDED_FOLDERS; folders++) {
        if (!add_for_host(roll, &namesakes->endings, path + skip))
            roll->failed |= interner_add_string(&namesakes->shared, path + skip) == INTERNER_NONE;
        if (!skip)
            break;
        skip = with_one_more_folder(path, skip);
    }
}

struct error *namesakes_add(struct namesakes *namesakes, const struct index *index, bool is_base)
{
    struct roll roll = {namesakes, index_text(index, index->recording.host), .is_base = is_base};
    vector_for_each (file, &index->python_files)
        add_path(&roll, index_text(index, *file));
    buffer_deinit(&roll.key);
    return roll.failed ? error_no_memory() : NULL;
}

static void add_script(struct scripts *scripts, const char *path)
{
    for (size_t i = 0; i < scripts->count; i++) {
        if (scripts->paths[i] == path)
            return;
    }
    if (scripts->count < MAX_SCRIPT_FOLDERS && folder_size(path) > 1)
        scripts->paths[scripts->count++] = path;
}

static bool find_scripts(const struct index *index, struct scripts *scripts_ret)
{
    AUTO_FREE bool *has_python = calloc(index->stacks.count, sizeof(bool));
    for (size_t id = 1; has_python && id < index->stacks.count; id++) {
        struct index_stack stack = index->stacks.items[id];
        has_python[id] = has_python[stack.parent];
        if (has_python[id])
            continue;
        uint32_t frame = index->locations.items[stack.location].first_frame;
        const struct index_function *function =
            &index->functions.items[index->frames.items[frame].function];
        has_python[id] = function->kind == FUNCTION_PYTHON;
        if (has_python[id] && strcmp(index_text(index, function->name), "<module>") == 0)
            add_script(scripts_ret, index_text(index, function->file));
    }
    return has_python != NULL;
}

/* Gives one more folder to each path whose short form is not its own. */
static bool lengthen_clashes(const struct index *index, const uint32_t *paths, size_t count,
                             uint32_t *skips, bool *changed_ret)
{
    CLEANUP(interner_deinit) struct interner names = {0};
    AUTO_FREE uint32_t *uses = calloc(count + 1, sizeof(uint32_t));
    *changed_ret = false;
    for (size_t pass = 0; uses && pass < 2; pass++) {
        for (size_t i = 0; i < count; i++) {
            const char *path = index_text(index, paths[i]);
            uint32_t name = interner_add_string(&names, path + skips[paths[i]]);
            if (name == INTERNER_NONE)
                return false;
            if (pass == 0) {
                uses[name]++;
            } else if (uses[name] > 1 && skips[paths[i]] && !paths_library_skip(path)) {
                skips[paths[i]] = (uint32_t)with_one_more_folder(path, skips[paths[i]]);
                *changed_ret = true;
            }
        }
    }
    return uses != NULL;
}

bool paths_shorten(const struct index *index, const struct namesakes *namesakes, bool keep_apart,
                   uint32_t *skips)
{
    struct scripts scripts = {0};
    AUTO_FREE bool *is_done = calloc(interner_count(&index->strings), sizeof(bool));
    AUTO_VECTOR VECTOR(uint32_t) python_paths = {0};
    if (!is_done || !find_scripts(index, &scripts))
        return false;
    vector_for_each (frame, &index->frames) {
        const struct index_function *function = &index->functions.items[frame->function];
        bool is_python = function->kind == FUNCTION_PYTHON;
        uint32_t files[] = {function->file, frame->file};
        for (size_t i = 0; i < ARRAY_COUNT(files); i++) {
            const char *path = index_text(index, files[i]);
            if (is_done[files[i]])
                continue;
            is_done[files[i]] = true;
            skips[files[i]] =
                (uint32_t)(is_python ? python_skip(path, &scripts, namesakes) : folder_size(path));
            if (is_python && !vector_append(&python_paths, files[i]))
                return false;
        }
    }
    for (size_t round = 0; keep_apart && round < MAX_ADDED_FOLDERS; round++) {
        if (!lengthen_clashes(index, python_paths.items, python_paths.count, skips, &keep_apart))
            return false;
    }
    return true;
}
