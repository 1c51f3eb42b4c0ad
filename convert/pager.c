#include "convert/pager.h"

#include "formats/base/file.h"
#include "formats/base/folder.h"

enum {
    BLOCK_SIZE = 4096,
    /* What the shell exits with when it cannot run a command, or find it. */
    SHELL_CANNOT_RUN = 126,
    SHELL_CANNOT_FIND = 127,
};

void pager_hold_back(struct pager *pager, struct sink *sink)
{
    if (!sink->rows || !pager_find(&pager->command))
        return;
    struct error *error = nameless_file_open(&pager->fd);
    pager->holds_text = !error;
    pager->rows = sink->rows;
    if (pager->holds_text)
        sink->fd = pager->fd;
    error_free(error);
}

void pager_deinit(struct pager *pager)
{
    if (pager->holds_text)
        file_close(&pager->fd);
    pager->holds_text = false;
}

/* Reads as much of a block as the file has there. */
static size_t read_block(const struct pager *pager, uint64_t size, uint64_t offset, char *block)
{
    size_t count = (size_t)MIN_OF(size - offset, BLOCK_SIZE);
    return file_read_at(pager->fd, offset, block, count) ? count : 0;
}

/* The prompt needs a row too. */
static bool is_long(const struct pager *pager, uint64_t size)
{
    char block[BLOCK_SIZE];
    size_t lines = 0;
    size_t count;
    for (uint64_t offset = 0;
         lines < pager->rows && (count = read_block(pager, size, offset, block)); offset += count) {
        for (size_t i = 0; i < count; i++)
            lines += block[i] == '\n';
    }
    return lines >= pager->rows;
}

static bool run_pager(const struct pager *pager, struct janitor *janitor)
{
    struct child child;
    janitor_ignore_interrupts(janitor, true);
    struct error *error = child_start_on_file(&child, pager->command.argv, pager->fd);
    int status = error ? SHELL_CANNOT_RUN : child_wait(&child);
    janitor_ignore_interrupts(janitor, false);
    error_free(error);
    return status != SHELL_CANNOT_RUN && status != SHELL_CANNOT_FIND;
}

struct error *pager_show(struct pager *pager, struct janitor *janitor, uint64_t size)
{
    if (!pager->holds_text || (is_long(pager, size) && run_pager(pager, janitor)))
        return NULL;
    char block[BLOCK_SIZE];
    struct error *error = NULL;
    size_t count;
    for (uint64_t offset = 0; !error && (count = read_block(pager, size, offset, block));
         offset += count)
        error = file_write_all(1, "standard output", block, count);
    return error;
}
