#include "recorder/writer/binary_store.h"

#include "formats/base/folder.h"
#include "recorder/unwind/module.h"
#include "recorder/writer/disk.h"
#include "recorder/writer/warning.h"

/* Each job holds a descriptor. */
#define MOST_JOBS 12U

#define PIECE_BYTES (256U << 10)

struct error *binary_store_init(struct binary_store *store, const struct writer_options *options)
{
    *store = (struct binary_store){.options = options};
    return options->binaries_folder ? disk_make_folder(options->binaries_folder) : NULL;
}

static void drop_first_job(struct binary_store *store)
{
    struct store_job *jobs = store->jobs.items;
    pending_file_deinit(&store->copy);
    store->copied = 0;
    file_close(&jobs->source);
    free(jobs->path);
    memmove(jobs, jobs + 1, --store->jobs.count * sizeof(*jobs));
}

void binary_store_deinit(struct binary_store *store)
{
    while (store->jobs.count)
        drop_first_job(store);
    vector_deinit(&store->jobs);
}

static struct error *begin_copy(struct binary_store *store, const char *path)
{
    AUTO_BUFFER struct buffer folder = {0};
    buffer_put(&folder, path, path_folder_length(path));
    struct error *error = disk_make_folder(buffer_string(&folder));
    return error ? error : pending_file_init(&store->copy, path, true);
}

static struct error *copy_piece(struct binary_store *store)
{
    const struct store_job *job = store->jobs.items;
    struct error *error = store->copied ? NULL : begin_copy(store, job->path);
    if (error)
        return error;
    size_t size = MIN_OF(job->size - store->copied, PIECE_BYTES);
    AUTO_FREE void *piece = malloc(PIECE_BYTES);
    if (!piece)
        return error_no_memory();
    if (!file_read_at(job->source, store->copied, piece, size)) {
        writer_warn(store->options, error_new("cannot save %s: its source shrank", job->path));
        drop_first_job(store);
        return NULL;
    }
    error = file_write_all(store->copy.fd, job->path, piece, size);
    store->copied += size;
    if (!error && store->copied == job->size) {
        error = pending_file_commit(&store->copy);
        drop_first_job(store);
    }
    return error;
}

void binary_store_work(struct binary_store *store, uint64_t bytes)
{
    for (; store->jobs.count && bytes; bytes -= MIN_OF(bytes, PIECE_BYTES)) {
        struct error *error = copy_piece(store);
        if (error) {
            writer_warn(store->options, error_wrap(error, "no more binaries are saved"));
            store->has_failed = true;
            binary_store_deinit(store);
        }
    }
}

static bool is_stored(const struct binary_store *store, const char *path)
{
    vector_for_each (job, &store->jobs) {
        if (strcmp(job->path, path) == 0)
            return true;
    }
    return path_exists(path);
}

/* False if the part is neither stored nor within reach. */
static bool add_part(struct binary_store *store, const struct mapping *mapping,
                     enum module_part part)
{
    const struct module *module = mapping->binary->module;
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "%s/", store->options->binaries_folder);
    if (!module_store_name(module, part, &path))
        return false;
    if (is_stored(store, buffer_string(&path)))
        return true;

    struct store_job job = {0};
    job.source = module_open_part(module, mapping, part, &job.size);
    job.path = (char *)path.data;
    if (job.source < 0 || path.failed || !vector_append(&store->jobs, job)) {
        file_close(&job.source);
        return false;
    }
    path = (struct buffer){0};
    while (store->jobs.count > MOST_JOBS)
        binary_store_work(store, PIECE_BYTES);
    return true;
}

void binary_store_add(struct binary_store *store, const struct mapping *mapping)
{
    struct binary *binary = mapping->binary;
    if (!store->options->binaries_folder || store->has_failed || binary->kind != OS_MAPPING_FILE ||
        binary->was_offered)
        return;
    binary->was_offered = true;
    if (!add_part(store, mapping, MODULE_BINARY))
        writer_warn(store->options, error_new("cannot save %s: it is gone, or cannot be read",
                                              binary_path(binary)));
    if (!store->has_failed)
        add_part(store, mapping, MODULE_DEBUG_FILE);
}
