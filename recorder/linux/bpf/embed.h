#pragma once

/* Defines NAME_object and NAME_object_end around what NAME.bpf.c was compiled to. */
#define EMBED_BPF_OBJECT(name)                                                                 \
    __attribute__((visibility("hidden"))) extern const char name##_object[];                   \
    __attribute__((visibility("hidden"))) extern const char name##_object_end[];               \
    __asm__(".pushsection .rodata\n"                                                           \
            ".balign 8\n" #name "_object: .incbin \"" BPF_OBJECT "\"\n" #name "_object_end:\n" \
            ".popsection")
