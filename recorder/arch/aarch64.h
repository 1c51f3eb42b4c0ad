/* 64-bit Arm. Include arch.h, which says what these mean. */
#pragma once

#define ARCH_NAME "aarch64"
#define ARCH_ELF_MACHINE 183
#define ARCH_PAGE_SIZE 4096U
#define ARCH_RED_ZONE 0U

enum arch_register {
    REGISTER_X0,
    REGISTER_X8 = 8, /* The number of a system call. */
    REGISTER_X19 = 19,
    REGISTER_FRAME = 29,
    REGISTER_RETURN, /* The link register. */
    REGISTER_STACK,
    REGISTER_PC,
    REGISTER_COUNT,
};

#define REGISTERS_PRESERVED (REGISTER_BIT(REGISTER_RETURN) - REGISTER_BIT(REGISTER_X19))

#define ARCH_SAVED_WORDS REGISTER_COUNT
#define ARCH_SAVED_SLOT(number) (number)

/* xpaclri knows which bits this kernel signs with. Processors that cannot sign ignore it. */
#define ARCH_PLAIN_ADDRESS(address)                        \
    ({                                                     \
        register uint64_t link __asm__("x30") = (address); \
        __asm__("hint #7" : "+r"(link));                   \
        link;                                              \
    })

/* glibc, and musl 1.2. */
#define ARCH_PTHREAD_TID_OFFSETS 208, 32
#define ARCH_GLIBC_ROBUST_LIST 224U

/* Linux leaves the numbers from 295 to 402 unused here. */
#define ARCH_LINUX_CALLS \
    CALL_IO_PGETEVENTS = 292, CALL_OPEN = 300, CALL_POLL, CALL_SELECT, CALL_PAUSE, CALL_EPOLL_WAIT

#define AARCH64_INSTRUCTION_SIZE 4U
#define AARCH64_SVC 0xd4000001U
