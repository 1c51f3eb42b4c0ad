/* The framing of a raw file, as docs/raw-format.md specifies it. */
#pragma once

#define RAW_MAGIC "\x89RAWPRF\n"
#define RAW_MAGIC_SIZE 8
#define RAW_VERSION 2
#define RAW_HEADER_SIZE 16

#define CHUNK_MARK "\267chk"
#define CHUNK_MARK_SIZE 4
#define CHUNK_TAG_SIZE 4
#define CHUNK_HEADER_SIZE 28
#define CHUNK_MAX_PAYLOAD (32U << 20)
#define CHUNK_MAX_STORED (33U << 20)

#define CHUNK_HEADER "HEAD"
#define CHUNK_PROCESSES "PROC"
#define CHUNK_THREADS "THRD"
#define CHUNK_MAPPINGS "MAPP"
#define CHUNK_SYMBOLS "SYMS"
#define CHUNK_FUNCTIONS "FNCI"
#define CHUNK_TAG_SETS "TAGS"
#define CHUNK_RESIDENT_SIZES "RSIZ"
#define CHUNK_SAMPLES "SMPL"
#define CHUNK_TASKS "TASK"
#define CHUNK_HEAP "HEAP"
#define CHUNK_WAIT "WAIT"
#define CHUNK_FOOTER "DONE"
