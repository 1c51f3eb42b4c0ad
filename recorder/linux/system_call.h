/*
 * What a stop does to each system call, and how that is undone.
 *
 * To a call, a stop looks like a signal. Most calls then restart by themselves. One that fails with
 * EINTR has done nothing, and is told to restart. One that has done part of its work returns that
 * part, and the thread is sent back for the remainder (remainder.h).
 */
#pragma once

#include "recorder/arch/linux/convention.h"

/* Results that tell the kernel to restart a call. A tracer sees them; the program never does. */
enum {
    KERNEL_ERESTARTSYS = 512,
    KERNEL_ERESTARTNOINTR = 513,
    KERNEL_ERESTARTNOHAND = 514,
    KERNEL_ERESTART_RESTARTBLOCK = 516,
};

/* What a call does if it is interrupted before it has done anything. */
enum interruption {
    RESTARTS,         /* By itself, or when told to. */
    RESTARTS_TIMEOUT, /* Likewise, but its time-out starts again. */
    REPEATS,          /* It must be made again as a remainder. */
    IS_FINAL,         /* It must not be made again. */
};

/* How a call's arguments describe its work. */
enum work {
    WORK_WHOLE,    /* It is never done in part. */
    WORK_BUFFER,   /* An address, and then a number of bytes. */
    WORK_VECTOR,   /* An array of iovec, and then its length. */
    WORK_MESSAGE,  /* A msghdr. */
    WORK_MESSAGES, /* An array of mmsghdr, and then its length. */
    WORK_COUNT,    /* A number of bytes. The kernel keeps the position. */
    WORK_RING,     /* A number of requests to submit, and then of completions to wait for. */
};

/* Kinds of open file. A pipe, terminal or socket that does not block is none of them. */
enum {
    FILE_REGULAR = 1 << 0,
    FILE_PIPE = 1 << 1,
    FILE_TERMINAL = 1 << 2,
    FILE_ENDLESS = 1 << 3, /* /dev/zero, /dev/full, /dev/random, /dev/urandom */
    FILE_STREAM = 1 << 4,
    FILE_DATAGRAMS = 1 << 5,
    FILE_SOCKET = 1 << 6, /* One of those two. */
};

struct call_rule {
    enum interruption interruption;
    enum work work;
    unsigned work_argument; /* The first that describes the work. */
    unsigned descriptors;   /* Bit N is set if argument N is one. */
    bool sends;
    bool hides_timeout; /* Stopped just after its time-out, it looks as if the stop had ended it. */

    /* Left alone, it does all its work if its flags fit, and argument 0 is one of these files. */
    unsigned files; /* 0 for any. */
    unsigned flags_argument;
    uint32_t needed_flags;
    uint32_t barred_flags;
};

const struct call_rule *system_call_rule(const struct system_call *call);

/* Whether its arguments ask for all of its work to be done, so that a stop could cut it short. */
bool system_call_wants_all(const struct system_call *call);

/* Whether the result says that the call was broken off before it did anything. */
bool system_call_was_interrupted(int64_t result);

/* Whether its purpose is to wait, so that a thread found in it is doing no work. */
bool system_call_waits(const struct system_call *call);
