/*
 * Runs in the timer interrupt of a watched thread, and copies its registers, its native stack and
 * the memory that the CPython reader is going to ask for. It judges nothing: the sampler runs the
 * same reader as for a stopped thread, over the copy, and learns from whatever it finds missing.
 *
 * Each read of the thread's memory costs as much as copying a kilobyte. So frames are copied by the
 * chunk, and pointers are followed in the copy.
 *
 * Functions that are not static are verified once rather than at each call, which keeps loading
 * quick. They take only integers, and so look the scratch memory up anew.
 */
#include <stdbool.h>
#include <stddef.h>

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "recorder/linux/bpf/shared.h"

#define GUESSED_STACK (16U << 10)
#define STATE_SPAN 512U /* Takes in the root _PyCFrame. */
#define LONGEST_STRING 1024U
#define MOST_FRAMES 2048U
#define MOST_TRIE_LEVELS 7U
#define RECENT_CODES 64U
#define KNOWN_CODES 16384U
#define NOWHERE (UINT64_C(1) << 32)

/* Copying may take one part in this many of a thread's time, with leeway for slow samples. */
#define TIME_PER_COPY 8U
#define COPY_LEEWAY_NS 20000000U
/* A copy that seems to take longer was interrupted, as by a hypervisor. */
#define LONGEST_COPY_NS 2000000U
/* A stop follows a sample that is too deep, so little may be spent on finding that out. */
#define TIME_PER_VAIN_COPY 64U

struct scratch {
    struct probe_orders orders; /* A steady copy. */
    uint64_t recent_codes[RECENT_CODES];
    uint64_t saved_registers[ARCH_SAVED_WORDS];
    uint64_t last_file;
    uint64_t frame;
    uint64_t landmark;
    uint64_t used;
    uint64_t older_chunk;
    struct memory_range chunk; /* Of the frames, where the interpreter stacks them. */
    uint64_t chunk_at;         /* Where its copy is in `data`. */
    bool file_is_generated;
    bool is_urgent;
    struct probe_sample sample;
    uint8_t data[PROBE_MAX_DATA + sizeof(struct memory_range) + PROBE_MAX_PIECE];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct probe_shared));
} shared SEC(".maps");

/* The loader gives it an entry for each core. Per-core maps do not hold this much. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(struct scratch));
} scratches SEC(".maps");

/* Hashes of the code objects that the sampler has probably read. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, KNOWN_CODES * sizeof(uint32_t));
} known_codes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

/* The kernel lends the helpers that read memory only under a licence that the GPL allows. */
const char licence[] SEC("license") = "Dual MIT/GPL";

uint64_t copy_piece(uint64_t address, uint64_t size);
uint64_t copy_string(uint64_t string);
uint64_t copy_code(uint64_t code);
uint64_t copy_tags(uint64_t context);
uint64_t copy_state(uint64_t state, uint64_t is_known);

static __always_inline struct scratch *own_scratch(void)
{
    uint32_t core = bpf_get_smp_processor_id();
    return bpf_map_lookup_elem(&scratches, &core);
}

static __always_inline uint64_t word_at(uint64_t base, int offset)
{
    uint64_t word; /* The helper zeroes it on failure. */
    bpf_probe_read_user(&word, sizeof(word), (const void *)(base + (uint64_t)offset));
    return word;
}

/* Keeps the compiler from checking one register and using another, which the verifier rejects. */
static __always_inline uint64_t opaque(uint64_t value)
{
    asm volatile("" : "+r"(value));
    return value;
}

/* Returns the piece's first word, or 0 if it cannot be read. */
__noinline uint64_t copy_piece(uint64_t address, uint64_t size)
{
    struct scratch *scratch = own_scratch();
    if (!scratch || !address || size > PROBE_MAX_PIECE)
        return 0;
    uint64_t used = opaque(scratch->used);
    if (used > PROBE_MAX_DATA) {
        scratch->sample.is_too_deep = true;
        return 0;
    }
    struct memory_range *piece = (void *)(scratch->data + used);
    if (bpf_probe_read_user(piece + 1, (uint32_t)size, (const void *)address) < 0)
        return 0;
    *piece = (struct memory_range){address, size};
    scratch->used = used + sizeof(*piece) + ((size + 7) & ~UINT64_C(7));
    return *(uint64_t *)(piece + 1);
}

/* Returns where the copy is in `data`, or NOWHERE. */
static __always_inline uint64_t place_piece(const struct scratch *scratch, uint64_t address,
                                            uint64_t size)
{
    uint64_t used = scratch->used;
    copy_piece(address, size);
    return scratch->used == used ? NOWHERE : used + sizeof(struct memory_range);
}

/* Like word_at, in the copy. 0 at NOWHERE. */
static __always_inline uint64_t copied_word(const struct scratch *scratch, uint64_t at, int offset)
{
    at = opaque(at + (uint64_t)offset);
    return at <= sizeof(scratch->data) - sizeof(uint64_t) ? *(const uint64_t *)(scratch->data + at)
                                                          : 0;
}

static __always_inline uint64_t copy_word(uint64_t base, int offset)
{
    return base ? copy_piece(base + (uint64_t)offset, sizeof(uint64_t)) : 0;
}

/* Returns its last eight bytes, where names differ most. */
__noinline uint64_t copy_string(uint64_t string)
{
    const struct scratch *scratch = own_scratch();
    if (!scratch)
        return 0;
    const struct python_layout *layout = &scratch->orders.python.layout;
    uint64_t state = word_at(string, layout->string_state) >> (layout->string_kind_shift & 31);
    uint64_t size = word_at(string, layout->string_length) * (state & 7);
    size += (uint64_t)(state & 16 ? layout->string_ascii_data : layout->string_compact_data);
    size = size < LONGEST_STRING ? size : LONGEST_STRING;
    return copied_word(scratch, place_piece(scratch, string, size) + size, -8);
}

/* Without a version number, the reader tells code objects apart by their text. */
static __always_inline uint64_t copy_code_text(struct scratch *scratch, uint64_t code_at)
{
    const struct python_layout *layout = &scratch->orders.python.layout;
    uint64_t file = copied_word(scratch, code_at, layout->code_file);
    if (file != scratch->last_file) {
        scratch->last_file = file;
        scratch->file_is_generated = copy_string(file) >> 56 == '>';
    }
    if (scratch->file_is_generated) {
        uint64_t lines = copied_word(scratch, code_at, layout->code_line_table);
        copy_piece(lines, (uint64_t)layout->bytes_data + word_at(lines, layout->object_size));
    }
    return copy_string(copied_word(scratch, code_at, layout->code_name));
}

__noinline uint64_t copy_code(uint64_t code)
{
    uint32_t first = 0;
    struct scratch *scratch = own_scratch();
    uint32_t *known = bpf_map_lookup_elem(&known_codes, &first);
    if (!scratch || !known)
        return 0;
    const struct python_layout *layout = &scratch->orders.python.layout;
    uint64_t at = place_piece(scratch, code, (uint64_t)layout->code_size);
    uint64_t mark =
        layout->code_version ? (uint32_t)copied_word(scratch, at, layout->code_version) : 0;
    if (!mark)
        mark = copy_code_text(scratch, at);

    /* One that is new must be read before it can be freed. */
    uint64_t hash =
        (code ^ (mark ^ mark >> 32) * UINT64_C(0xd6e8feb86659fd93)) * UINT64_C(0x9e3779b97f4a7c15);
    known += opaque(hash >> 48) % KNOWN_CODES;
    if (*known != (uint32_t)(hash >> 16)) {
        *known = (uint32_t)(hash >> 16);
        scratch->is_urgent = true;
    }
    return 0;
}

static __always_inline bool holds(struct memory_range range, uint64_t address, uint64_t size)
{
    return address >= range.address && address + size <= range.address + range.size;
}

static __always_inline void copy_chunk(struct scratch *scratch, uint64_t chunk, uint64_t size)
{
    scratch->chunk_at = place_piece(scratch, chunk, size);
    scratch->chunk = (struct memory_range){chunk, scratch->chunk_at == NOWHERE ? 0 : size};
    scratch->older_chunk = copied_word(scratch, scratch->chunk_at, 0);
}

static __always_inline uint64_t place_frame(struct scratch *scratch, uint64_t frame)
{
    uint64_t size = scratch->orders.python.frame_span;
    struct memory_range stack = {scratch->sample.stack_address, scratch->sample.stack_size};
    /* A chunk has the frames' variables too, so it is not worth the last of the room. */
    struct memory_range older = {scratch->older_chunk, PROBE_MAX_PIECE};
    if (older.address && scratch->used < PROBE_MAX_DATA / 2 &&
        !holds(scratch->chunk, frame, size) && holds(older, frame, size))
        copy_chunk(scratch, older.address, frame + size - older.address);
    if (holds(scratch->chunk, frame, size))
        return scratch->chunk_at + (frame - scratch->chunk.address);
    if (holds(stack, frame, size))
        return scratch->sample.kernel_size + (frame - stack.address);
    return place_piece(scratch, frame, size);
}

/* For bpf_loop: 1 ends it. */
static long copy_frame(uint32_t step, void *unused)
{
    (void)unused;
    struct scratch *scratch = own_scratch();
    if (!scratch || !scratch->frame || scratch->frame == scratch->landmark ||
        scratch->sample.is_too_deep)
        return 1;
    const struct python_layout *layout = &scratch->orders.python.layout;
    uint64_t frame = scratch->frame;
    if (!(step & (step - 1))) /* A half-linked chain can be a cycle. */
        scratch->landmark = frame;
    uint64_t at = place_frame(scratch, frame);
    scratch->frame = copied_word(scratch, at, layout->frame_previous);
    if (layout->owner_entry &&
        (uint8_t)copied_word(scratch, at, layout->frame_owner) >= layout->owner_entry)
        return 0;

    uint64_t code = copied_word(scratch, at, layout->frame_code) & ~(uint64_t)layout->reference_tag;
    uint64_t *recent = &scratch->recent_codes[opaque(code >> 4 ^ code >> 10) % RECENT_CODES];
    if (*recent == code)
        return 0;
    *recent = code;
    copy_code(code);
    int32_t copy =
        layout->frame_copy_index ? (int32_t)copied_word(scratch, at, layout->frame_copy_index) : 0;
    if (copy > 0)
        copy_word(word_at(code, layout->code_copies), 8 + copy * 8);
    return 0;
}

/* Follows the path of the tag variable through the context's trie. */
__noinline uint64_t copy_tags(uint64_t context)
{
    const struct scratch *scratch = own_scratch();
    if (!scratch)
        return 0;
    const struct python_route *route = &scratch->orders.python;
    int header = route->layout.object_size;
    uint64_t node = copy_word(copy_word(context, route->layout.context_variables), header);
    for (uint32_t level = 0; node && level < MOST_TRIE_LEVELS; level++) {
        uint32_t digit = route->tag_variable_hash >> (5 * level) & 31;
        copy_piece(node, (uint64_t)header + 16);
        if (word_at(node, route->layout.object_type) != route->bitmap_node_type) {
            node = copy_word(node, header + (int)digit * 8);
            continue;
        }
        uint32_t lower = (uint32_t)word_at(node, header + 8) & ((1U << digit) - 1);
        uint64_t pair =
            node + (uint64_t)header + 16 + UINT64_C(16) * (uint32_t)__builtin_popcount(lower);
        uint64_t key = copy_piece(pair, 16);
        node = word_at(pair, 8);
        if (key)
            return key == route->tag_variable ? copy_string(node) : 0;
    }
    return 0;
}

/* Copies a thread state, and its frames if it is this thread's. */
__noinline uint64_t copy_state(uint64_t state, uint64_t is_known)
{
    struct scratch *scratch = own_scratch();
    if (!scratch || !state)
        return 0;
    const struct python_route *route = &scratch->orders.python;
    const struct python_layout *layout = &route->layout;
    uint64_t at = place_piece(scratch, state, STATE_SPAN);
    if (at == NOWHERE)
        at = place_piece(scratch, state, ARCH_PAGE_SIZE - state % ARCH_PAGE_SIZE);
    uint64_t id = copied_word(scratch, at, layout->thread_tid ?: layout->thread_ident);
    if (!is_known && id != (layout->thread_tid ? route->tid : scratch->orders.thread_pointer))
        return 0;

    copy_word(copied_word(scratch, at, layout->thread_previous), layout->thread_next);
    if (route->tag_variable)
        copy_tags(copied_word(scratch, at, layout->thread_context));
    uint64_t chunk = layout->thread_chunk ? copied_word(scratch, at, layout->thread_chunk) : 0;
    copy_chunk(scratch, chunk, copied_word(scratch, at, layout->thread_chunk_top) - chunk);
    scratch->landmark = 0;
    scratch->frame = layout->thread_frame ? copied_word(scratch, at, layout->thread_frame)
                                          : word_at(copied_word(scratch, at, layout->thread_cframe),
                                                    layout->cframe_frame);
    if (bpf_loop(MOST_FRAMES, copy_frame, NULL, 0) == MOST_FRAMES)
        scratch->sample.is_too_deep = true;
    return 0;
}

static __always_inline void copy_python(struct scratch *scratch)
{
    const struct python_route *route = &scratch->orders.python;
    __builtin_memset(scratch->recent_codes, 0, sizeof(scratch->recent_codes));
    scratch->last_file = 0;
    copy_word(route->current, 0);
    uint64_t interpreter = copy_word(route->interpreters, 0);
    copy_word(interpreter, route->layout.interpreter_next);

    /* A C thread that calls into Python makes a new state each time, which heads the list. */
    uint64_t newest = copy_word(interpreter, route->layout.interpreter_threads);
    for (size_t i = 0; i < ROUTE_STATES; i++) {
        if (route->states[i])
            copy_state(route->states[i], true);
        newest = newest == route->states[i] ? 0 : newest;
    }
    copy_state(newest, false);
}

static long copy_range(uint32_t index, void *unused)
{
    (void)unused;
    const struct scratch *scratch = own_scratch();
    uint64_t at = opaque(index);
    if (!scratch || at >= PROBE_MAX_RANGES || !scratch->orders.ranges[at].size)
        return 1;
    copy_piece(scratch->orders.ranges[at].address, scratch->orders.ranges[at].size);
    return 0;
}

/* Page by page, since one that was never touched cannot be read from here. It is left as zeros. */
static long copy_stack_page(uint32_t index, void *unused)
{
    (void)index;
    (void)unused;
    struct scratch *scratch = own_scratch();
    if (!scratch)
        return 1;
    uint64_t used = opaque(scratch->used);
    uint64_t done = used - scratch->sample.kernel_size;
    uint64_t address = scratch->sample.stack_address + done;
    uint64_t size = ARCH_PAGE_SIZE - address % ARCH_PAGE_SIZE;
    uint64_t left = scratch->sample.stack_size - done;
    size = opaque(size < left ? size : left);
    if (used > PROBE_MAX_DATA || size == 0 || size > ARCH_PAGE_SIZE)
        return 1;
    bpf_probe_read_user(scratch->data + used, (uint32_t)size, (const void *)address);
    scratch->used = used + size;
    return 0;
}

static __always_inline void copy_native(struct scratch *scratch)
{
    bpf_probe_read_kernel(scratch->saved_registers, sizeof(scratch->saved_registers),
                          (const void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
    uint64_t *registers = scratch->sample.registers;
#pragma unroll
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        registers[i] = scratch->saved_registers[ARCH_SAVED_SLOT(i)];

    uint64_t start = (registers[REGISTER_STACK] - ARCH_RED_ZONE) & ~UINT64_C(7);
    uint64_t size = scratch->orders.stack_top
                        ? (scratch->orders.stack_top - start + 7) & ~UINT64_C(7)
                        : GUESSED_STACK;
    scratch->sample.is_too_deep |= size > PROBE_MAX_DATA - scratch->used;
    if (scratch->sample.is_too_deep)
        return;
    scratch->sample.stack_address = start;
    scratch->sample.stack_size = (uint32_t)size;
    bpf_loop(PROBE_MAX_DATA / ARCH_PAGE_SIZE + 2, copy_stack_page, NULL, 0);
}

static __always_inline void count_copy(struct probe_orders *orders, uint64_t start_ns,
                                       bool was_in_vain)
{
    uint64_t cost_ns = bpf_ktime_get_ns() - start_ns;
    cost_ns = cost_ns < LONGEST_COPY_NS ? cost_ns : LONGEST_COPY_NS;
    orders->debt_ns += cost_ns * TIME_PER_COPY;
    if (was_in_vain)
        orders->too_deep_until_ns = start_ns + cost_ns * TIME_PER_VAIN_COPY;
}

int take_sample(void *event);

SEC("perf_event")
int take_sample(void *event)
{
    uint32_t first = 0;
    struct probe_shared *all = bpf_map_lookup_elem(&shared, &first);
    struct scratch *scratch = own_scratch();
    uint64_t slot = opaque(bpf_get_attach_cookie(event));
    if (!all || !scratch || slot >= PROBE_MAX_THREADS)
        return 0;
    struct probe_orders *orders = &all->orders[slot];
    uint32_t early = orders->early_ticks_per_sample;
    if (early && (uint32_t)orders->early_ticks++ % early)
        return 0;
    orders->debt_ns = orders->debt_ns > all->period_ns ? orders->debt_ns - all->period_ns : 0;
    if (orders->debt_ns > COPY_LEEWAY_NS) {
        orders->spared_ticks++;
        return 0;
    }
    uint64_t now_ns = bpf_ktime_get_ns();
    bool is_tried = now_ns >= orders->too_deep_until_ns;
    bpf_probe_read_kernel(&scratch->orders, sizeof(scratch->orders), orders);
    scratch->sample = (struct probe_sample){.thread_id = scratch->orders.thread_id,
                                            .time_ns = now_ns + all->clock_offset_ns,
                                            .is_too_deep = !is_tried,
                                            .ticks = 1 + orders->spared_ticks + orders->lost_ticks,
                                            .spared_ticks = orders->spared_ticks};
    orders->spared_ticks = orders->lost_ticks = 0;
    scratch->used = 0;
    scratch->is_urgent = early != 0;

    if (scratch->orders.copies_stack) {
        long size =
            bpf_get_stack(event, scratch->data, PROBE_MAX_KERNEL_FRAMES * sizeof(uint64_t), 0);
        scratch->used = scratch->sample.kernel_size = size > 0 ? (uint32_t)size : 0;
        copy_native(scratch);
    }
    if (scratch->orders.python.interpreters && !scratch->sample.is_too_deep)
        copy_python(scratch);
    bpf_loop(PROBE_MAX_RANGES, copy_range, NULL, 0);

    uint64_t used = opaque(scratch->sample.is_too_deep ? 0 : scratch->used);
    if (used > sizeof(scratch->data))
        return 0;
    /* A wake-up costs the thread as much as a sample does, so a backlog gets only one. */
    bool tells_backlog = !all->backlog_is_told &&
                         bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) > all->urgent_backlog;
    if (tells_backlog)
        all->backlog_is_told = true;
    bool wakes = scratch->is_urgent || scratch->sample.is_too_deep || tells_backlog;
    if (bpf_ringbuf_output(&samples, &scratch->sample, sizeof(scratch->sample) + used,
                           wakes ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) < 0) {
        __sync_fetch_and_add(&all->lost, 1);
        orders->lost_ticks = scratch->sample.ticks;
    }
    count_copy(orders, now_ns, is_tried && scratch->sample.is_too_deep);
    return 0;
}

int note_exit(void *arguments);

SEC("raw_tp/sched_process_exit")
int note_exit(void *arguments)
{
    (void)arguments;
    uint32_t first = 0;
    struct probe_shared *all = bpf_map_lookup_elem(&shared, &first);
    if (!all)
        return 0;
    /* For a thread in another namespace, the host's id is right if the sampler is on the host. */
    struct bpf_pidns_info ids;
    if (bpf_get_ns_current_pid_tgid(all->namespace_device, all->namespace_inode, &ids, sizeof(ids)))
        ids.pid = (uint32_t)bpf_get_current_pid_tgid();
    all->exits[opaque(ids.pid) % PROBE_EXITS] =
        (struct probe_exit){ids.pid, bpf_ktime_get_ns() + all->clock_offset_ns};
    return 0;
}
