/*
 * A request is the addresses. A reply is the module's source, its problem, and the resolution.
 */
#include "symbolizer/resolve/resolver.h"

/* A worker's allowance of CPU time, which is over ten times what sound files take. */
enum {
    SEARCH_SECONDS = 120,
    BASE_SECONDS = 10,
    BYTES_PER_SECOND = 2 << 20,
    ADDRESSES_PER_SECOND = 5000,
};

/* Its allowance of memory: a base, and so many times the size of its files, which may be packed. */
#define BASE_BYTES (UINT64_C(2) << 30)
#define MOST_EXPANSION 16

static void answer(const void *context, void **state, const struct buffer *request,
                   struct buffer *reply)
{
    const struct resolver_module *task = context;
    worker_allow_seconds(SEARCH_SECONDS);
    if (!*state) {
        worker_allow_bytes(BASE_BYTES);
        *state = module_create(task->identity, task->paths, task->effort);
    }
    struct module *module = *state;
    if (!module) {
        reply->failed = true;
        return;
    }
    size_t count = request->size / sizeof(uint64_t);
    worker_allow_seconds(BASE_SECONDS + module_bytes(module) / BYTES_PER_SECOND +
                         count / ADDRESSES_PER_SECOND);
    worker_allow_bytes(BASE_BYTES + module_bytes(module) * MOST_EXPANSION);
    CLEANUP(resolution_deinit) struct resolution resolution = {0};
    module_resolve(module, (const uint64_t *)request->data, count, &resolution);
    buffer_put_u8(reply, (uint8_t)module_source(module));
    buffer_put(reply, module_problem(module), strlen(module_problem(module)) + 1);
    resolution_encode(&resolution, reply);
}

static void release(void *state)
{
    module_destroy(state);
}

/* What a worker is told of its module, for systems where it does not inherit our memory. */
struct task {
    struct resolver_module module;
    struct search_paths paths;
};

static void put_paths(struct buffer *out, const path_list *paths)
{
    buffer_put_varint(out, paths->count);
    vector_for_each (path, paths)
        buffer_put(out, *path, strlen(*path) + 1);
}

static void get_paths(struct cursor *in, path_list *paths)
{
    for (uint64_t count = cursor_varint(in); count && !in->failed; count--)
        in->failed |= !vector_append(paths, cursor_string(in));
}

static void task_put(const void *module, struct buffer *out)
{
    const struct resolver_module *task = module;
    buffer_put_u8(out, (uint8_t)task->effort);
    put_paths(out, &task->paths->folders);
    put_paths(out, &task->paths->sysroots);
    resolver_put_identity(out, task->identity);
}

static const void *task_get(struct cursor *in)
{
    struct task *task = calloc(1, sizeof(*task));
    if (!task)
        return NULL;
    task->module.effort = cursor_u8(in);
    task->module.paths = &task->paths;
    get_paths(in, &task->paths.folders);
    get_paths(in, &task->paths.sysroots);
    size_t size = cursor_left(in);
    task->module.identity = raw__mapping__unpack(NULL, size, cursor_bytes(in, size));
    return task->module.identity && !in->failed ? &task->module : NULL;
}

static const struct worker_role role = {answer, release, task_put, task_get};

static void resolver_module_destroy(struct resolver_module *module)
{
    if (!module)
        return;
    worker_destroy(module->worker);
    raw__mapping__free_unpacked(module->identity, NULL);
    resolution_deinit(&module->known);
    map_deinit(&module->places);
    vector_deinit(&module->wanted);
    free(module->problem);
    free(module);
}

void resolver_deinit(struct resolver *resolver)
{
    vector_for_each (module, &resolver->modules)
        resolver_module_destroy(*module);
    vector_deinit(&resolver->modules);
    interner_deinit(&resolver->identities);
}

void resolver_put_identity(struct buffer *out, const Raw__Mapping *mapping)
{
    Raw__Mapping identity = RAW__MAPPING__INIT;
    identity.kind = mapping->kind;
    identity.path = mapping->path;
    identity.build_id = mapping->build_id;
    identity.content_id = mapping->content_id;
    identity.pe = mapping->pe;
    identity.image = mapping->image;
    identity.debuglink = mapping->debuglink;
    identity.debuglink_crc = mapping->debuglink_crc;
    uint8_t *room = buffer_room(out, raw__mapping__get_packed_size(&identity));
    if (room)
        out->size += raw__mapping__pack(&identity, room);
}

struct resolver_module *resolver_module(struct resolver *resolver, const void *identity,
                                        size_t size)
{
    uint32_t id = interner_add(&resolver->identities, identity, size);
    if (id == INTERNER_NONE ||
        !vector_resize(&resolver->modules, interner_count(&resolver->identities)))
        return NULL;
    if (resolver->modules.items[id])
        return resolver->modules.items[id];
    struct resolver_module *module = calloc(1, sizeof(*module));
    if (!module)
        return NULL;
    module->paths = resolver->paths;
    module->identity = raw__mapping__unpack(NULL, size, identity);
    if (!module->identity)
        resolver_module_destroy(TAKE(module));
    return resolver->modules.items[id] = module;
}

const struct resolved_place *resolver_find(const struct resolver_module *module, uint64_t address)
{
    const uint64_t *position = map_find(&module->places, address);
    return position ? &module->known.places.items[*position] : NULL;
}

bool resolver_want(struct resolver_module *module, uint64_t address)
{
    return module->effort == EFFORT_NOTHING || address == MAP_NO_KEY ||
           resolver_find(module, address) || vector_append(&module->wanted, address);
}

static int compare_addresses(const void *first, const void *second)
{
    uint64_t a = *(const uint64_t *)first;
    uint64_t b = *(const uint64_t *)second;
    return (a > b) - (a < b);
}

static void put_request(struct buffer *request, struct resolver_module *module)
{
    vector_sort(&module->wanted, compare_addresses);
    vector_for_each (address, &module->wanted) {
        if (address == module->wanted.items || address[-1] != address[0])
            buffer_put_u64(request, *address);
    }
}

static bool set_problem(struct resolver_module *module, const char *problem)
{
    if (problem[0] && !module->problem) {
        module->was_reported = false;
        module->problem = strdup(problem);
    }
    return !problem[0] || module->problem;
}

/* False if the reply cannot be used. */
static bool take_reply(struct resolver_module *module, const struct buffer *reply)
{
    struct cursor in = cursor_over(reply->data, reply->size);
    uint8_t source = cursor_u8(&in);
    const char *problem = cursor_string(&in);
    size_t first = module->known.places.count;
    if (!problem || source > SOURCE_DWARF || !resolution_decode(&module->known, &in))
        return false;
    for (size_t i = first; i < module->known.places.count; i++) {
        if (!map_put(&module->places, module->known.places.items[i].address, i))
            return false;
    }
    module->source = source;
    return set_problem(module, problem);
}

static bool take_outcome(struct resolver_module *module, const struct worker_job *job)
{
    if (job->outcome == WORKER_ANSWERED && take_reply(module, &job->reply)) {
        vector_deinit(&module->wanted);
        if (job->is_last)
            worker_destroy(TAKE(module->worker));
        return true;
    }
    worker_destroy(TAKE(module->worker));
    free(TAKE(module->problem));
    if (++module->effort == EFFORT_NOTHING) {
        vector_deinit(&module->wanted);
        return set_problem(module, "it is too damaged to read");
    }
    return set_problem(module, job->outcome == WORKER_STUCK
                                   ? "its debug information is damaged, and hung the reader"
                                   : "its debug information is damaged, and crashed the reader");
}

/* The longest jobs go first, so that the workers end together. */
static int compare_work(const void *first, const void *second)
{
    const struct resolver_module *a = *(struct resolver_module *const *)first;
    const struct resolver_module *b = *(struct resolver_module *const *)second;
    return (a->wanted.count < b->wanted.count) - (a->wanted.count > b->wanted.count);
}

static struct error *run_jobs(struct resolver *resolver, struct resolver_module **modules,
                              size_t count)
{
    AUTO_FREE struct worker_job *jobs = calloc(count, sizeof(*jobs));
    if (!jobs)
        return error_no_memory();
    struct error *error = NULL;
    for (size_t i = 0; i < count && !error; i++) {
        if (!modules[i]->worker)
            modules[i]->worker = worker_create(&role, modules[i]);
        modules[i]->last_run = resolver->runs;
        jobs[i].worker = modules[i]->worker;
        jobs[i].is_last = !resolver->keeps_loaded || i >= RESOLVER_MAX_LOADED;
        put_request(&jobs[i].request, modules[i]);
        error = jobs[i].worker ? NULL : error_no_memory();
    }
    if (!error)
        error =
            workers_run(jobs, count, (unsigned)MIN_OF(resolver->jobs, count), resolver->watcher);
    for (size_t i = 0; i < count; i++) {
        if (!error && !take_outcome(modules[i], &jobs[i]))
            error = error_no_memory();
        buffer_deinit(&jobs[i].request);
        buffer_deinit(&jobs[i].reply);
    }
    return error;
}

struct error *resolver_run(struct resolver *resolver)
{
    AUTO_VECTOR VECTOR(struct resolver_module *) busy = {0};
    resolver->runs++;
    for (;;) {
        busy.count = 0;
        vector_for_each (module, &resolver->modules) {
            if (*module && (*module)->wanted.count && !vector_append(&busy, *module))
                return error_no_memory();
        }
        if (!busy.count)
            return NULL;
        vector_sort(&busy, compare_work);
        struct error *error = run_jobs(resolver, busy.items, busy.count);
        if (error)
            return error;
    }
}

/* The module whose worker has been idle for longest, if too many are loaded. */
static struct resolver_module *surplus_module(const struct resolver *resolver)
{
    struct resolver_module *oldest = NULL;
    size_t loaded = 0;
    vector_for_each (module, &resolver->modules) {
        if (!*module || !(*module)->worker)
            continue;
        loaded++;
        if (!oldest || (*module)->last_run < oldest->last_run)
            oldest = *module;
    }
    return loaded > RESOLVER_MAX_LOADED ? oldest : NULL;
}

void resolver_trim(struct resolver *resolver)
{
    size_t addresses = 0;
    vector_for_each (module, &resolver->modules)
        addresses += *module ? (*module)->known.places.count : 0;
    if (addresses > RESOLVER_MAX_ADDRESSES || resolver->modules.count > RESOLVER_MAX_MODULES)
        resolver_deinit(resolver);
    for (struct resolver_module *module; (module = surplus_module(resolver));)
        worker_destroy(TAKE(module->worker));
}
