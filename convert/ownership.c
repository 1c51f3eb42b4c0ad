#include "convert/ownership.h"

#include "convert/paths.h"
#include "formats/base/folder.h"
#include "formats/base/text.h"

/* Where native code is that the user did not build, unless it lies beside their Python files. */
static const char *const system_folders[] = {
    "/usr/",
    "/lib/",
    "/lib64/",
    "/bin/",
    "/sbin/",
    "/opt/",
    "/nix/",
    "/snap/",
    "C:\\Windows\\",
    "C:\\windows\\",
    "C:\\Program Files",
};

/* Where the sources are of what gets inlined or linked into the user's own module. */
static const char *const foreign_sources[] = {"/usr/include/", "/include/c++/", "/include/python",
                                              "/rustc/", "/.cargo/registry/"};

/* The names that interactive interpreters give to what the user typed. */
static const char *const typed_files[] = {"<stdin>", "<python-input-", "<ipython-input-"};

struct judge {
    const struct index *index;
    const struct own_list *list;
    struct interner prefixes;    /* The folders that Python installations are in. */
    struct interner own_folders; /* Those of own Python files. */
    struct interner starters;    /* The packages and files that are own for want of others. */
    bool failed;
};

static void judge_deinit(struct judge *judge)
{
    interner_deinit(&judge->prefixes);
    interner_deinit(&judge->own_folders);
    interner_deinit(&judge->starters);
}

void own_list_deinit(struct own_list *list)
{
    interner_deinit(&list->paths);
    interner_deinit(&list->typed);
}

static bool add_path(struct own_list *list, char *path, char separator)
{
    for (char *at = path; *at; at++)
        *at = *at == '\\' || *at == separator ? '/' : *at;
    size_t size = strlen(path);
    while (size && path[size - 1] == '/')
        size--;
    return interner_add(&list->paths, path, size) != INTERNER_NONE;
}

struct error *own_list_add(struct own_list *list, const char *text)
{
    if (!*text)
        return error_new("--own needs a path or the name of a package");
    /* The recording may come from another machine, so the text also counts as it was typed. */
    AUTO_FREE char *as_typed = strdup(text + (strncmp(text, "./", 2) == 0 ? 2 : 0));
    AUTO_FREE char *as_package = strdup(text);
    AUTO_FREE char *absolute = path_absolute(text);
    bool is_package = *text != '.' && !strpbrk(text, "/\\");
    bool ok = as_typed && as_package && interner_add_string(&list->typed, text) != INTERNER_NONE &&
              (!*as_typed || add_path(list, as_typed, '/')) &&
              (!is_package || add_path(list, as_package, '.')) &&
              (!absolute || add_path(list, absolute, '/'));
    return ok ? NULL : error_no_memory();
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool starts_with_any(const char *text, const char *const *starts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (starts_with(text, starts[i]))
            return true;
    }
    return false;
}

/* Whether `path` starts with all of the folders of `start`. The last may be a module's name. */
static bool starts_with_folders(const char *path, const char *start)
{
    for (; *start; path++, start++) {
        if (*path != *start && !(*path == '\\' && *start == '/'))
            return false;
    }
    return !*path || strchr("/\\.", *path);
}

static bool is_listed(const struct own_list *list, const char *path)
{
    size_t library = paths_library_skip(path);
    for (uint32_t id = 0; *path && id < interner_count(&list->paths); id++) {
        const char *wanted = interner_get(&list->paths, id);
        bool is_whole = *wanted == '/' || strchr(wanted, ':');
        /* A project's folder often holds its virtual environment, which is not meant. */
        if (starts_with_folders(path, wanted) &&
            (!library || paths_installation_size(path) < strlen(wanted)))
            return true;
        for (size_t at = library; !is_whole && path[at]; at++) {
            bool starts_name = at == library || (!library && text_is_separator(path, at - 1));
            if (starts_name && starts_with_folders(path + at, wanted))
                return true;
        }
    }
    return false;
}

/* The script that an installer puts in an installation's bin folder, to start a package. */
static bool is_launcher(const struct judge *judge, const char *path)
{
    const char *name = text_base_name(path);
    if (strstr(path, ".exe\\__main__.py"))
        return true;
    size_t folder = (size_t)(name - path);
    return folder > strlen("bin/") && starts_with(name - strlen("/bin/"), "/bin/") &&
           !strstr(name, ".py") &&
           interner_find(&judge->prefixes, path, folder - strlen("bin/")) != INTERNER_NONE;
}

static bool is_own_file(const struct judge *judge, const char *path)
{
    if (*path == '<')
        return starts_with_any(path, typed_files, ARRAY_COUNT(typed_files));
    return *path && !paths_library_skip(path) && !is_launcher(judge, path);
}

static void add_to(struct judge *judge, struct interner *set, const char *text, size_t size)
{
    judge->failed |= size && interner_add(set, text, size) == INTERNER_NONE;
}

static void add_prefix(struct judge *judge, const char *path)
{
    add_to(judge, &judge->prefixes, path, paths_installation_size(path));
}

bool ownership_finds_own_files(const struct index *index)
{
    CLEANUP(judge_deinit) struct judge judge = {.index = index};
    vector_for_each (file, &index->python_files)
        add_prefix(&judge, index_text(index, *file));
    vector_for_each (file, &index->python_files) {
        if (is_own_file(&judge, index_text(index, *file)))
            return true;
    }
    return false;
}

/* What stands for the file among the starters: its package, or else its whole path. */
static const char *starter_name(const char *path, size_t *size_ret)
{
    size_t library = paths_library_skip(path);
    /* pytest keeps its code in _pytest. */
    const char *name = path + library + (library && path[library] == '_');
    *size_ret = library ? strcspn(name, "/\\.") : strlen(name);
    return name;
}

/* A server is told what to serve as `package.module:name`. */
static void find_served_packages(struct judge *judge)
{
    const char *word = index_text(judge->index, judge->index->recording.command);
    for (size_t size; *word; word += size + (word[size] == ' ')) {
        size = strcspn(word, " ");
        const char *colon = memchr(word, ':', size);
        if (!colon || !(colon[1] == '_' || (colon[1] | ' ') >= 'a'))
            continue;
        vector_for_each (function, &judge->index->functions) {
            size_t name_size;
            const char *name = starter_name(index_text(judge->index, function->file), &name_size);
            if (name_size == strcspn(word, ".:") && strncmp(name, word, name_size) == 0)
                add_to(judge, &judge->starters, name, name_size);
        }
    }
}

/* The first Python frame of a program, past whatever only starts it. */
static void find_started_packages(struct judge *judge)
{
    enum {
        NO_PYTHON_YET,
        STARTING,
        DONE
    };
    const struct index *index = judge->index;
    AUTO_FREE uint8_t *phases = calloc(index->stacks.count, 1);
    judge->failed |= !phases;
    for (size_t id = 1; phases && id < index->stacks.count; id++) {
        struct index_stack stack = index->stacks.items[id];
        uint32_t frame = index->locations.items[stack.location].first_frame;
        const struct index_function *function =
            &index->functions.items[index->frames.items[frame].function];
        phases[id] = phases[stack.parent];
        if (phases[id] == DONE || function->kind != FUNCTION_PYTHON)
            continue;
        const char *path = index_text(index, function->file);
        bool is_module = strcmp(index_text(index, function->name), "<module>") == 0;
        if (strcmp(text_base_name(path), "runpy.py") == 0 || strcmp(path, "<frozen runpy>") == 0 ||
            (is_module && is_launcher(judge, path))) {
            phases[id] = STARTING;
            continue;
        }
        size_t size;
        const char *name = starter_name(path, &size);
        if ((is_module || phases[id] == STARTING) && !starts_with(path, "<frozen"))
            add_to(judge, &judge->starters, name, size);
        phases[id] = DONE;
    }
}

static bool is_starter(const struct judge *judge, const char *path)
{
    size_t size;
    const char *name = starter_name(path, &size);
    return interner_find(&judge->starters, name, size) != INTERNER_NONE;
}

static bool is_foreign_source(const char *path)
{
    for (size_t i = 0; i < ARRAY_COUNT(foreign_sources); i++) {
        if (strstr(path, foreign_sources[i]))
            return true;
    }
    return paths_library_skip(path) != 0;
}

static bool is_own_module(const struct judge *judge, const struct index_module *module)
{
    const char *path = index_text(judge->index, module->path);
    const char *name = text_base_name(path);
    if (module->is_interpreter || name == path || starts_with(name, "python") ||
        paths_library_skip(path))
        return false;
    /* An installation may be in the project's folder, or the project in an installation's. */
    for (size_t size = (size_t)(name - path); size > 1; size--) {
        if (interner_find(&judge->own_folders, path, size) != INTERNER_NONE)
            return true;
        if (interner_find(&judge->prefixes, path, size) != INTERNER_NONE)
            return false;
    }
    return !starts_with_any(path, system_folders, ARRAY_COUNT(system_folders));
}

static bool is_own(const struct judge *judge, const struct index_function *function,
                   const char *path)
{
    const char *file = index_text(judge->index, function->file);
    if (interner_count(&judge->list->paths))
        return is_listed(judge->list, path) || is_listed(judge->list, file);
    if (function->kind == FUNCTION_PYTHON)
        return is_own_file(judge, path) || is_starter(judge, path);
    if (function->kind == FUNCTION_JIT)
        return is_own_file(judge, file);
    return (is_own_module(judge, &judge->index->modules.items[function->module]) ||
            is_starter(judge, path)) &&
           !is_foreign_source(file);
}

static enum provenance provenance_of(const struct judge *judge,
                                     const struct index_function *function)
{
    const struct index *index = judge->index;
    if (function->kind == FUNCTION_MARKER || function->kind == FUNCTION_KERNEL)
        return PROVENANCE_RUNTIME;
    const char *path = index_text(index, function->kind == FUNCTION_PYTHON
                                             ? function->file
                                             : index->modules.items[function->module].path);
    if (is_own(judge, function, path))
        return PROVENANCE_OWN;
    return strstr(path, "-packages") ? PROVENANCE_PACKAGE : PROVENANCE_RUNTIME;
}

struct error *ownership_judge(const struct index *index, const struct own_list *list,
                              bool has_own_files, uint8_t *provenances)
{
    CLEANUP(judge_deinit) struct judge judge = {.index = index, .list = list};
    vector_for_each (function, &index->functions) {
        if (function->kind == FUNCTION_PYTHON)
            add_prefix(&judge, index_text(index, function->file));
    }
    vector_for_each (function, &index->functions) {
        const char *path = index_text(index, function->file);
        if (function->kind == FUNCTION_PYTHON && is_own_file(&judge, path))
            add_to(&judge, &judge.own_folders, path, (size_t)(text_base_name(path) - path));
    }
    if (!has_own_files)
        find_served_packages(&judge);
    if (!has_own_files && !interner_count(&judge.starters))
        find_started_packages(&judge);
    for (size_t id = 1; id < index->functions.count; id++)
        provenances[id] = (uint8_t)provenance_of(&judge, &index->functions.items[id]);
    return judge.failed ? error_no_memory() : NULL;
}
