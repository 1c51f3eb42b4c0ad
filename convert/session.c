#include "convert/session.h"

#include "formats/base/file.h"
#include "formats/base/folder.h"
#include "formats/base/job.h"
#include "formats/base/text.h"

enum {
    READ_SIZE = 4096,
    /* In one round. Should they be sent without a thread, their `ok`s fit in any pipe. */
    MOST_REQUESTS = 1024,
};

struct error *session_init(struct session *session, const struct options *options)
{
    *session = (struct session){.options = options};
    progress_init(&session->progress, TOOL, !options->quiet && !options->follow);
    return janitor_create(&session->janitor);
}

void session_deinit(struct session *session)
{
    if (!session->janitor)
        return;
    progress_clear(&session->progress);
    if (session->symb.input_fd < 0)
        child_terminate(&session->symb);
    session_wait_for_symb(session);
    if (session->scratch_folder)
        temporary_folder_remove(session->scratch_folder);
    janitor_destroy(TAKE(session->janitor));
    free(TAKE(session->scratch_folder));
    survey_deinit(&session->survey);
    buffer_deinit(&session->symb_output);
}

struct error *session_scratch_folder(struct session *session, const char **path_ret)
{
    struct error *error =
        session->scratch_folder ? NULL : temporary_folder_create(&session->scratch_folder);
    janitor_watch_folder(session->janitor, session->scratch_folder);
    *path_ret = session->scratch_folder;
    return error;
}

struct error *session_scratch_path(struct session *session, char **path_ret)
{
    const char *folder;
    struct error *error = session_scratch_folder(session, &folder);
    if (error)
        return error;
    *path_ret = text_format("%s/%u", folder, ++session->scratch_count);
    return *path_ret ? NULL : error_no_memory();
}

struct error *session_start_symb(struct session *session, const char *const *arguments,
                                 bool pipe_input)
{
    AUTO_FREE char *program = NULL;
    struct error *error = process_sibling_path("symb", &program);
    if (error)
        return error;
    AUTO_VECTOR text_vector argv = {0};
    bool is_quiet = session->options->quiet || session->options->follow;
    bool ok = vector_append(&argv, program) && (!is_quiet || vector_append(&argv, "-q"));
    /* The live table shows no source, and would have it read again for each of its indexes. */
    bool is_live = session->options->follow && !session->options->push_url;
    bool omits_source = session->options->no_source || is_live;
    ok = ok && (!omits_source || vector_append(&argv, "--no-source"));
    vector_for_each (argument, &session->options->symb_arguments)
        ok = ok && vector_append(&argv, *argument);
    for (; *arguments; arguments++)
        ok = ok && vector_append(&argv, *arguments);
    if (!ok || !vector_append(&argv, NULL))
        return error_no_memory();
    error = child_start(&session->symb, argv.items, pipe_input);
    janitor_watch_child(session->janitor, &session->symb);
    return error;
}

struct error *session_read_symb(struct session *session, char **line_ret)
{
    struct buffer *output = &session->symb_output;
    const uint8_t *end;
    *line_ret = NULL;
    while (!output->size || !(end = memchr(output->data, '\n', output->size))) {
        uint8_t *room = buffer_room(output, READ_SIZE);
        size_t count = 0;
        struct error *error =
            room ? file_read_some(session->symb.output_fd, "from symb", room, READ_SIZE, &count)
                 : error_no_memory();
        if (error || count == 0)
            return error;
        output->size += count;
    }
    size_t size = (size_t)(end - output->data);
    *line_ret = text_format("%.*s", (int)size, (const char *)output->data);
    output->size -= size + 1;
    memmove(output->data, end + 1, output->size);
    return *line_ret ? NULL : error_no_memory();
}

bool session_has_line(const struct session *session)
{
    const struct buffer *output = &session->symb_output;
    return output->size && memchr(output->data, '\n', output->size);
}

int session_wait_for_symb(struct session *session)
{
    janitor_watch_child(session->janitor, NULL);
    return child_wait(&session->symb);
}

struct sending {
    int fd;
    struct buffer bytes;
};

/* A symb that has ended gives no answers, which is reported then. */
static void send_requests(void *context)
{
    const struct sending *sending = context;
    error_free(file_write_all(sending->fd, "to symb", sending->bytes.data, sending->bytes.size));
}

/* Moves *done past the requests that are answered, which are all before `end` unless symb ends. */
static struct error *take_answers(struct session *session, struct index_request *requests,
                                  size_t count, size_t end, size_t *done)
{
    for (; *done < end; ++*done) {
        AUTO_FREE char *answer = NULL;
        struct error *error = session_read_symb(session, &answer);
        if (error || !answer)
            return error;
        const char *reason = strchr(answer, ' ');
        requests[*done].error = reason ? error_new("%s", reason + 1) : NULL;
        progress_show(&session->progress, "indexing input %zu of %zu", *done + 1, count);
    }
    return NULL;
}

static struct error *ask_symb(struct session *session, struct index_request *requests, size_t count,
                              size_t end, size_t *done)
{
    static const char *const arguments[] = {"--serve", NULL};
    struct error *error =
        session->symb.handle ? NULL : session_start_symb(session, arguments, true);
    if (error)
        return error;
    struct sending sending = {.fd = session->symb.input_fd};
    for (size_t i = *done; i < end; i++) {
        buffer_put(&sending.bytes, requests[i].raw, strlen(requests[i].raw) + 1);
        buffer_put(&sending.bytes, requests[i].index, strlen(requests[i].index) + 1);
    }
    error = buffer_error(&sending.bytes);
    /* Neither pipe holds it all, so the answers are read while the requests are written. */
    struct job sender = {0};
    if (!error)
        job_start(&sender, send_requests, &sending);
    if (!error)
        error = take_answers(session, requests, count, end, done);
    if (error)
        child_terminate(&session->symb);
    job_wait(&sender);
    buffer_deinit(&sending.bytes);
    return error;
}

struct error *session_make_indexes(struct session *session, struct index_request *requests,
                                   size_t count)
{
    bool goes_singly = false;
    for (size_t done = 0; done < count;) {
        size_t first = done;
        size_t end = goes_singly ? first + 1 : MIN_OF(count, first + MOST_REQUESTS);
        struct error *error = ask_symb(session, requests, count, end, &done);
        if (error)
            return error;
        if (done == end)
            continue;
        int status = session_wait_for_symb(session);
        /* It works on several at once, so only a request that was alone can take the blame. */
        goes_singly = end - first > 1;
        if (goes_singly)
            continue;
        requests[done].error =
            error_new("cannot index %s: symb ended with status %d", requests[done].raw, status);
        requests[done++].ended_symb = true;
    }
    return NULL;
}

struct error *session_make_index(struct session *session, const char *raw, const char *index)
{
    struct index_request request = {.raw = raw, .index = index};
    struct error *error = session_make_indexes(session, &request, 1);
    return error ? error : request.error;
}
