/*
 * llvm-symbolizer takes whatever PDB file has the right name, so its identity is checked here. It
 * answers each address with two lines a frame, innermost first, and then an empty line.
 */
#include "symbolizer/resolve/pdb.h"

#include "formats/base/file.h"
#include "formats/base/process.h"
#include "formats/base/text.h"
#include "formats/object/pdb.h"
#include "symbolizer/object/pe.h"
#include "symbolizer/system.h"

#define LONGEST_ANSWER (1U << 20)
#define MOST_FRAMES 256U

struct pdb {
    const struct pe_image *image;
    struct child child;
    struct buffer answer; /* Without carriage returns. */
    bool has_failed;
};

static struct error *start(const struct object *binary, const char *name, struct pdb **pdb_ret)
{
    AUTO_FREE char *program = system_find_program("llvm-symbolizer");
    if (!program)
        return error_new("%s is not used: install llvm-symbolizer, which reads it", name);
    AUTO_FREE struct pdb *pdb = calloc(1, sizeof(*pdb));
    AUTO_BUFFER struct buffer object = {0};
    buffer_printf(&object, "--obj=%s", binary->path);
    if (!pdb || object.failed)
        return error_no_memory();
    pdb->image = object_pe_image(binary);
    /* Asked for linkage names, it would give the nearest public symbol for want of a better. */
    const char *arguments[] = {program,     buffer_string(&object), "--relative-address",
                               "--inlines", "--functions=short",    "--no-demangle",
                               NULL};
    struct error *error = child_start(&pdb->child, arguments, true);
    if (!error)
        *pdb_ret = TAKE(pdb);
    return error;
}

struct error *pdb_create(const struct object *binary, struct pdb **pdb_ret)
{
    const struct pe_image *image = object_pe_image(binary);
    AUTO_BUFFER struct buffer built_as = {0};
    AUTO_BUFFER struct buffer path = {0};
    struct pe_codeview wanted;
    *pdb_ret = NULL;
    if (!image || !binary->path || !pe_read_codeview(image, &wanted, &built_as))
        return NULL;
    const char *name = text_base_name(buffer_string(&built_as));
    buffer_put(&path, binary->path, (size_t)(text_base_name(binary->path) - binary->path));
    buffer_put_string(&path, name);

    AUTO_CLOSE int fd = -1;
    uint64_t size;
    struct pe_codeview found;
    error_free(file_open_regular(buffer_string(&path), &fd, &size));
    if (fd < 0)
        return NULL;
    if (!pdb_read_identity((struct pe_source){pe_read_from_file, &fd, false}, &found))
        return error_new("%s is not used: it is damaged", name);
    if (found.age != wanted.age || memcmp(found.guid, wanted.guid, PE_GUID_SIZE) != 0)
        return error_new("%s is not used: it is from another build", name);
    return start(binary, name, pdb_ret);
}

void pdb_destroy(struct pdb *pdb)
{
    if (!pdb)
        return;
    child_terminate(&pdb->child);
    child_wait(&pdb->child);
    buffer_deinit(&pdb->answer);
    free(pdb);
}

bool pdb_has_failed(const struct pdb *pdb)
{
    return pdb->has_failed;
}

static bool answer_is_whole(const struct buffer *answer)
{
    return answer->size >= 2 && memcmp(answer->data + answer->size - 2, "\n\n", 2) == 0;
}

/* Whether the answer names a function. */
static bool ask(struct pdb *pdb, uint64_t address)
{
    struct buffer *answer = &pdb->answer;
    if (pdb->has_failed)
        return false;
    buffer_clear(answer);
    buffer_printf(answer, "0x%llx\n", (unsigned long long)address);
    struct error *error = file_write_all(pdb->child.input_fd, "", answer->data, answer->size);
    buffer_clear(answer);
    for (size_t count = 1;
         !error && count && answer->size < LONGEST_ANSWER && !answer_is_whole(answer);) {
        char part[4096];
        error = file_read_some(pdb->child.output_fd, "", part, sizeof(part), &count);
        for (size_t i = 0; i < count; i++) {
            if (part[i] != '\r')
                buffer_put_u8(answer, (uint8_t)part[i]);
        }
    }
    error_free(error);
    pdb->has_failed = !answer_is_whole(answer);
    return !pdb->has_failed && strncmp(buffer_string(answer), "??\n", 3) != 0;
}

/* Cuts ":NUMBER" off the text. */
static uint32_t take_last_number(char *text)
{
    char *colon = strrchr(text, ':');
    if (!colon)
        return 0;
    *colon = '\0';
    return (uint32_t)strtoul(colon + 1, NULL, 10);
}

static struct resolved_frame parse_frame(char *name, char *place, struct resolution *out)
{
    struct resolved_frame frame = {.symbol = resolution_add_string(out, name)};
    frame.column = take_last_number(place);
    frame.line = take_last_number(place);
    frame.file = frame.function_file = frame.line ? resolution_add_string(out, place) : 0;
    return frame;
}

/* Returns how many lines the answer has, before the empty one. */
static size_t split_answer(struct buffer *answer, char *lines[2 * MOST_FRAMES])
{
    size_t count = 0;
    for (char *line = (char *)buffer_string(answer), *end;
         count < 2 * MOST_FRAMES && (end = strchr(line, '\n')) && end > line; line = end + 1) {
        *end = '\0';
        lines[count++] = line;
    }
    return count;
}

bool pdb_resolve(struct pdb *pdb, uint64_t address, struct resolution *out)
{
    struct pe_function function;
    uint64_t entry = address <= UINT32_MAX && pe_find_function(pdb->image, address, &function)
                         ? pe_function_entry(pdb->image, function)
                         : address;
    /* It knows nothing of the parts that the compiler split off, but .pdata says whose they are. */
    bool is_exact = ask(pdb, address);
    if (!is_exact && (entry == address || !ask(pdb, entry)))
        return false;
    char *lines[2 * MOST_FRAMES];
    size_t frames = split_answer(&pdb->answer, lines) / 2;
    if (!frames)
        return false;
    resolution_add_place(out, address, entry, false);
    for (size_t i = frames; i-- > (is_exact ? 0 : frames - 1);) {
        struct resolved_frame frame = parse_frame(lines[2 * i], lines[2 * i + 1], out);
        if (!is_exact)
            frame.line = frame.column = 0;
        resolution_add_frame(out, frame);
    }
    return true;
}
