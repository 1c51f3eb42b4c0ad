#include "convert/session.h"

#include "formats/base/file.h"
#include "formats/base/folder.h"
#include "formats/base/text.h"

enum {
    READ_SIZE = 4096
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

struct error *session_make_index(struct session *session, const char *raw, const char *index)
{
    static const char *const arguments[] = {"--serve", NULL};
    struct error *error =
        session->symb.handle ? NULL : session_start_symb(session, arguments, true);
    if (error)
        return error;
    AUTO_BUFFER struct buffer request = {0};
    buffer_put(&request, raw, strlen(raw) + 1);
    buffer_put(&request, index, strlen(index) + 1);
    if (request.failed)
        return error_no_memory();
    /* A symb that has ended gives no answer, which is reported below. */
    error_free(file_write_all(session->symb.input_fd, "to symb", request.data, request.size));
    AUTO_FREE char *answer = NULL;
    error = session_read_symb(session, &answer);
    if (error)
        return error;
    if (!answer)
        return error_new("cannot index %s: symb ended with status %d", raw,
                         session_wait_for_symb(session));
    const char *reason = strchr(answer, ' ');
    return reason ? error_new("%s", reason + 1) : NULL;
}
