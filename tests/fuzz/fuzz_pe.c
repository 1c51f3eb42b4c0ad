/* The input is a PE image, as a file and as loaded, and also a PDB file. */
#include "formats/base/cursor.h"
#include "formats/object/pdb.h"
#include "recorder/unwind/pe/pdata.h"
#include "tests/fuzz/fuzz.h"

static bool take_few(void *left, const char *name, uint32_t address)
{
    (void)address;
    return strlen(name) <= PE_MAX_NAME && --*(int *)left > 0;
}

static void use_image(const struct pe_image *image)
{
    AUTO_BUFFER struct buffer text = {0};
    struct pe_codeview codeview;
    (void)!pe_read_codeview(image, &codeview, &text);
    for (size_t i = 0; i < image->section_count; i++)
        (void)!pe_section_name(image, &image->sections[i], &text);
    pe_find_export(image, "c_entry");
    pe_list_exports(image, take_few, &(int){100});
    pe_list_coff_functions(image, take_few, &(int){100});

    struct pe_function function;
    for (uint32_t i = 0; i < 8 && pe_get_function(image, i, &function); i++) {
        pe_function_entry(image, function);
        pe_function_end(image, function);
        for (uint32_t offset = 0; offset < 8; offset++) {
            struct frame_rule rule;
            pdata_find_rule(image, function.start + offset, offset % 2, &rule);
            pdata_find_rule(image, function.end - offset, false, &rule);
            if (rule.saved_count > REGISTER_COUNT)
                abort();
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor bytes = cursor_over(data, size);
    for (int is_loaded = 0; is_loaded < 2; is_loaded++) {
        struct pe_image image;
        if (pe_open((struct pe_source){pe_read_from_cursor, &bytes, is_loaded}, &image))
            use_image(&image);
    }
    struct pe_codeview identity;
    (void)!pdb_read_identity((struct pe_source){pe_read_from_cursor, &bytes, false}, &identity);
    return 0;
}
