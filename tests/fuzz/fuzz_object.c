/* The input is an ELF or PE file with its symbols and DWARF, given as the vDSO is. */
#include "symbolizer/lookup/names.h"
#include "symbolizer/resolve/module.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Raw__Mapping identity = RAW__MAPPING__INIT;
    identity.kind = RAW__MAPPING__KIND__VDSO;
    identity.image = (ProtobufCBinaryData){size, (uint8_t *)data};
    struct search_paths paths = {0};
    struct module *module = module_create(&identity, &paths, EFFORT_LINES);
    uint64_t addresses[64];
    for (size_t i = 0; i < ARRAY_COUNT(addresses); i++)
        addresses[i] = 0x1000 + 9 * i;
    CLEANUP(resolution_deinit) struct resolution resolution = {0};
    module_resolve(module, addresses, ARRAY_COUNT(addresses), &resolution);
    module_destroy(module);

    AUTO_BUFFER struct buffer text = {0};
    vector_for_each (frame, &resolution.frames) {
        const char *symbol = resolution_string(&resolution, frame->symbol);
        buffer_put(&text, symbol, name_stem_length(symbol));
        name_put_readable(&text, symbol);
    }
    return 0;
}
