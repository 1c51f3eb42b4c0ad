/*
 * A PDB file is numbered streams, scattered over blocks. A directory, scattered likewise, holds the
 * number of streams, their sizes, and then the blocks of each.
 */
#include "formats/object/pdb.h"

#include <string.h>

#define MAGIC "Microsoft C/C++ MSF 7.00\r\n\032DS\0\0"
#define BLOCK_SIZE_OFFSET 32
#define DIRECTORY_LIST_OFFSET 52

#define INFO_STREAM 1
#define INFO_GUID_OFFSET 12

/* Its age is the one that an image names: tools that add to a PDB raise the other. */
#define DEBUG_STREAM 3
#define DEBUG_AGE_OFFSET 8

struct container {
    struct pe_source file;
    uint64_t block_size;
    uint64_t directory_list; /* The block that lists the directory's blocks. */
    bool failed;
};

static uint32_t read_word(struct container *container, uint64_t offset)
{
    uint32_t word = 0;
    container->failed |= !container->file.read(container->file.context, offset, &word, 4);
    return word;
}

static uint32_t directory_word(struct container *container, uint64_t index)
{
    uint64_t size = container->block_size;
    uint64_t block = read_word(container, container->directory_list * size + index * 4 / size * 4);
    return read_word(container, block * size + index * 4 % size);
}

/* Where in the file the stream's first block is. */
static uint64_t find_stream(struct container *container, uint32_t stream)
{
    uint64_t count = directory_word(container, 0);
    uint64_t index = 1 + count;
    for (uint32_t earlier = 0; earlier < stream; earlier++) {
        uint64_t size = directory_word(container, 1 + earlier);
        if (size != UINT32_MAX) /* A stream that is absent. */
            index += (size + container->block_size - 1) / container->block_size;
    }
    container->failed |= stream >= count;
    return directory_word(container, index) * container->block_size;
}

bool pdb_read_identity(struct pe_source file, struct pe_codeview *identity_ret)
{
    char magic[sizeof(MAGIC)];
    struct container container = {.file = file};
    container.block_size = read_word(&container, BLOCK_SIZE_OFFSET);
    container.directory_list = read_word(&container, DIRECTORY_LIST_OFFSET);
    if (!file.read(file.context, 0, magic, sizeof(magic)) ||
        memcmp(magic, MAGIC, sizeof(magic)) != 0 || !container.block_size)
        return false;
    identity_ret->age =
        read_word(&container, find_stream(&container, DEBUG_STREAM) + DEBUG_AGE_OFFSET);
    return file.read(file.context, find_stream(&container, INFO_STREAM) + INFO_GUID_OFFSET,
                     identity_ret->guid, PE_GUID_SIZE) &&
           !container.failed;
}
