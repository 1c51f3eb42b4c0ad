/*
 * A binary or debug file, whatever its format: sections by name, functions, and identity. Nothing
 * outside this folder knows more. Addresses are the module's own: ELF virtual addresses or PE
 * relative addresses.
 */
#pragma once

#include "formats/base/cursor.h"
#include "formats/object/compression.h"
#include "formats/object/content_id.h"
#include "schema/raw.pb-c.h"
#include "symbolizer/object/symbol_table.h"

/* A section that has content in this file, or code. */
struct object_section {
    const char *name;
    uint64_t address;
    uint64_t size;       /* Once decompressed. */
    const uint8_t *data; /* Null until it is decompressed, and for the code of a debug file. */
    bool is_code;
    enum compression compression;
    const uint8_t *stored; /* The compressed bytes. */
    size_t stored_size;
    uint8_t *owned;
};

struct object {
    const struct object_format *format;
    void *state; /* The format's. */
    char *path;  /* Null for an image. */
    const uint8_t *bytes;
    size_t size;
    bool is_loaded;                      /* An image from a process's memory, not a file. */
    uint8_t content_id[CONTENT_ID_SIZE]; /* Of a file without a build id. */
    struct error *damage;                /* Why a section could not be read, if so. */

    /* Set by the format. */
    VECTOR(struct object_section) sections;
    ProtobufCBinaryData build_id;
    uint8_t address_size;
    uint64_t dwarf_base; /* What the file's DWARF adds to the module's own addresses. */
};

struct object_format {
    /* Fills in the object from its bytes. False if they are of another format. */
    bool (*open)(struct object *object);
    void (*close)(struct object *object);

    /* Whether this is the file that was mapped, or that file's debug file. */
    bool (*matches)(const struct object *object, const Raw__Mapping *mapping);

    /* Append named functions, and the bounds of all functions. False when out of memory. */
    bool (*add_symbols)(struct object *object, struct symbol_table *table);
    bool (*add_bounds)(struct object *object, struct symbol_table *table);
};

/* The formats that this build reads, ended by null. */
extern const struct object_format *const object_formats[];
extern const bool object_reads_elf;

/* The path is not trusted. */
MUST_USE struct error *object_open_file(const char *path, struct object **object_ret);

/* Borrows the bytes. Null unless they are an object file. */
struct object *object_open_image(const uint8_t *bytes, size_t size);

void object_destroy(struct object *object);

/* Null if the file has no such section with content. */
struct object_section *object_find_section(const struct object *object, const char *name);

/* The section's content, decompressed on first use. Empty if `section` is null or damaged. */
struct cursor object_read_section(struct object *object, struct object_section *section);

static inline struct cursor object_read(struct object *object, const char *name)
{
    return object_read_section(object, object_find_section(object, name));
}

bool object_has_build_id(const struct object *object, ProtobufCBinaryData build_id);

/* Whether the address is in a section of code. */
bool object_holds_code(const struct object *object, uint64_t address);
