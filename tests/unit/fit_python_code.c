/*
 * Prints how well code objects fit their files, one number a line: an enum fit. Standard input has,
 * for each, a 32-bit size and a packed raw.Function. tests/e2e/test_source_text.py runs it.
 */
#include <stdio.h>

#include "symbolizer/source/python_fit.h"

int main(void)
{
    CLEANUP(source_text_deinit) struct source_text text = {0};
    AUTO_BUFFER struct buffer path = {0};
    for (uint32_t size; fread(&size, sizeof(size), 1, stdin);) {
        AUTO_FREE uint8_t *packed = malloc(size);
        Raw__Function *code = packed && fread(packed, size, 1, stdin)
                                  ? raw__function__unpack(NULL, size, packed)
                                  : NULL;
        if (!code)
            return EXIT_FAILURE;
        /* An empty name repeats the last. */
        if (code->file.len) {
            buffer_clear(&path);
            buffer_put(&path, code->file.data, code->file.len);
            if (!source_text_read(&text, buffer_string(&path)) || !source_text_split(&text, true))
                text.starts.count = 0;
        }
        printf("%d\n", python_fit_of(code, &text).fit);
        raw__function__free_unpacked(code, NULL);
    }
    return EXIT_SUCCESS;
}
