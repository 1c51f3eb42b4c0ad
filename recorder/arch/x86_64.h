/* x86-64. Include arch.h, which says what these mean. */
#pragma once

#define ARCH_NAME "x86_64"
#define ARCH_ELF_MACHINE 62
#define ARCH_PAGE_SIZE 4096U
#define ARCH_RED_ZONE 128U

enum arch_register {
    REGISTER_RAX,
    REGISTER_RDX,
    REGISTER_RCX,
    REGISTER_RBX,
    REGISTER_RSI,
    REGISTER_RDI,
    REGISTER_RBP,
    REGISTER_RSP,
    REGISTER_R8,
    REGISTER_R9,
    REGISTER_R10,
    REGISTER_R11,
    REGISTER_R12,
    REGISTER_R13,
    REGISTER_R14,
    REGISTER_R15,
    REGISTER_RIP,
    REGISTER_COUNT,

    REGISTER_FRAME = REGISTER_RBP,
    REGISTER_STACK = REGISTER_RSP,
    REGISTER_PC = REGISTER_RIP,
    REGISTER_RETURN = REGISTER_RIP,
};

/* Under both the System V and the Windows convention. */
#define REGISTERS_PRESERVED                                                                 \
    (REGISTER_BIT(REGISTER_RBX) | REGISTER_BIT(REGISTER_RBP) | REGISTER_BIT(REGISTER_R12) | \
     REGISTER_BIT(REGISTER_R13) | REGISTER_BIT(REGISTER_R14) | REGISTER_BIT(REGISTER_R15))

#define ARCH_SAVED_WORDS 20
#define ARCH_SAVED_SLOT(number) \
    ((const uint8_t[]){10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16}[number])

#define ARCH_PLAIN_ADDRESS(address) (address)

/* glibc, musl 1.2 and musl 1.1. */
#define ARCH_PTHREAD_TID_OFFSETS 720, 48, 56
#define ARCH_GLIBC_ROBUST_LIST 736U

#define ARCH_LINUX_CALLS                                                                    \
    CALL_OPEN = 2, CALL_POLL = 7, CALL_SELECT = 23, CALL_PAUSE = 34, CALL_EPOLL_WAIT = 232, \
    CALL_IO_PGETEVENTS = 333
