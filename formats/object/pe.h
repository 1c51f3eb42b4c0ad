/*
 * PE images for x86-64: a file, or the same as a process has it in memory. Nothing in one is
 * trusted, and nothing is kept but the headers: each question reads what it needs. Addresses are
 * relative to the image's base.
 */
#pragma once

#include "formats/base/buffer.h"

#define PE_MAX_SECTIONS 96
#define PE_MAX_NAME 4096
#define PE_GUID_SIZE 16
#define PE_FUNCTION_SIZE 12

struct pe_source {
    /* False unless all of it was read. */
    bool (*read)(void *context, uint64_t offset, void *into, size_t size);
    void *context;
    bool is_loaded; /* Offsets are addresses, not places in a file. */
};

struct pe_range {
    uint32_t address;
    uint32_t size;
};

struct pe_section {
    char name[9]; /* See pe_section_name. */
    bool is_code;
    uint32_t address;
    uint32_t size;
    uint32_t file_offset;
    uint32_t file_size; /* No more than `size`. The rest is zeros. */
};

struct pe_image {
    struct pe_source source;
    uint32_t header_offset; /* Of the signature that the fields below follow. */
    uint32_t time_stamp;
    uint32_t image_size;
    uint32_t checksum;
    uint32_t entry;
    uint32_t headers_size;
    uint64_t preferred_base; /* Which DWARF's addresses include. */
    uint32_t symbols_offset; /* In the file, of the COFF symbols that GNU linkers leave. */
    uint32_t symbol_count;
    struct pe_range exports;
    struct pe_range functions; /* .pdata */
    struct pe_range debug;
    size_t section_count;
    struct pe_section sections[PE_MAX_SECTIONS];
};

/* A source's `read` for bytes in memory. The context is a struct cursor over them. */
bool pe_read_from_cursor(void *context, uint64_t offset, void *into, size_t size);

/* A source's `read` for a file. The context points to its descriptor. */
bool pe_read_from_file(void *context, uint64_t offset, void *into, size_t size);

/* False if it is not a PE image for x86-64. */
MUST_USE bool pe_open(struct pe_source source, struct pe_image *image_ret);

/* The range must lie within the headers or one section. */
MUST_USE bool pe_read(const struct pe_image *image, uint32_t address, void *into, size_t size);

/* Replaces `text` with the string at the address. False if it is longer than PE_MAX_NAME. */
MUST_USE bool pe_read_string(const struct pe_image *image, uint32_t address, struct buffer *text);

/* Null outside the sections. */
const struct pe_section *pe_find_section(const struct pe_image *image, uint32_t address);

/* Replaces `name` with the section's whole name. One of over 8 bytes stands only in the file. */
MUST_USE bool pe_section_name(const struct pe_image *image, const struct pe_section *section,
                              struct buffer *name);

/* What names the image's PDB file. */
struct pe_codeview {
    uint8_t guid[PE_GUID_SIZE];
    uint32_t age;
};

/* Also replaces `path`. False if the image has no such record. */
MUST_USE bool pe_read_codeview(const struct pe_image *image, struct pe_codeview *codeview_ret,
                               struct buffer *path);

/* Appends NAME/IDENTITY/NAME, which is where a symbol server's store keeps an image. */
void pe_put_store_path(struct buffer *path, const char *name, uint32_t time_stamp,
                       uint32_t image_size);

/* An entry of .pdata: a function, or a part that the compiler split off. */
struct pe_function {
    uint32_t start;
    uint32_t end;
    uint32_t unwind; /* The address of its unwind information. */
};

/* The entries are in order of address, and functions.size / PE_FUNCTION_SIZE in number. */
MUST_USE bool pe_get_function(const struct pe_image *image, uint32_t index,
                              struct pe_function *function_ret);

/* False if no entry covers the address, as for a function that never touches the stack. */
MUST_USE bool pe_find_function(const struct pe_image *image, uint32_t address,
                               struct pe_function *function_ret);

/* The unwind information of one entry. */
struct pe_unwind {
    uint8_t prologue_size;
    uint8_t frame_register; /* By the processor's numbering; 0 if there is none. */
    uint32_t frame_offset;  /* Of that register above the stack pointer, when it was set. */
    size_t slot_count;
    uint16_t slots[256];
    bool is_chained;
    struct pe_function parent; /* If chained: the entry whose frame this one builds on. */
};

/* No compiler chains entries deeper than this. */
#define PE_MAX_CHAIN 32

MUST_USE bool pe_read_unwind(const struct pe_image *image, const struct pe_function *function,
                             struct pe_unwind *unwind_ret);

/* Where the function begins of which the entry is a part. */
uint32_t pe_function_entry(const struct pe_image *image, struct pe_function function);

/* Where the entry ends, with the parts of the same function that follow it without a gap. */
uint32_t pe_function_end(const struct pe_image *image, struct pe_function function);

/* 0 if there is no such export, or it is forwarded to another image. */
uint32_t pe_find_export(const struct pe_image *image, const char *name);

/* The name is borrowed for the call. Returning false ends the listing. */
typedef bool pe_symbol_visitor(void *context, const char *name, uint32_t address);

void pe_list_exports(const struct pe_image *image, pe_symbol_visitor *visit, void *context);

/* The functions among a file's COFF symbols. */
void pe_list_coff_functions(const struct pe_image *image, pe_symbol_visitor *visit, void *context);
