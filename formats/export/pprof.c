/*
 * Protobuf messages that follow each other read as one. So each string, function, location and
 * sample is packed alone when it is first needed, and the whole is never held in memory.
 */
#include "formats/export/pprof.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "formats/base/text.h"
#include "formats/export/gzip.h"
#include "formats/profile/heap_totals.h"
#include "formats/profile/label.h"
#include "schema/pprof.pb-c.h"

enum {
    COMPRESS_SIZE = 512 * 1024,
    MOST_VALUES = 4,
    /* The keys of Profile.sample, Sample.location_id and Sample.value, as protobuf codes them. */
    KEY_SAMPLE = 2 << 3 | 2,
    KEY_LOCATIONS = 1 << 3 | 2,
    KEY_VALUES = 2 << 3 | 2,
};

/* What a stack comes to: its innermost location, and the stack that called that. */
struct step {
    uint32_t location;
    uint32_t caller;
};

/* Where an origin's labels are in encoder->packed_labels. */
struct label_span {
    size_t start;
    size_t size;
    bool is_known;
};

struct encoder {
    const struct profile *profile;
    heap_total_vector heap_totals; /* The samples, where the mode counts bytes. */
    struct pprof_limits limits;
    struct gzip gzip;
    struct buffer packed;
    size_t size;
    bool failed;

    /* What the file has so far. Ids in the file are these ids plus 1. */
    struct interner strings;
    struct interner mappings;
    struct interner functions;
    struct interner locations;      /* Each is a list of frames. */
    struct step *steps;             /* By stack; zeroed until needed. */
    struct label_span *label_spans; /* By origin; likewise. */
    struct buffer packed_labels;

    /* Scratch. */
    struct buffer text;
    id_vector ids;
    VECTOR(uint64_t) location_ids;
    VECTOR(Pprof__Line) lines;
    VECTOR(Pprof__Line *) line_pointers;
    VECTOR(Pprof__Label) labels;
    VECTOR(Pprof__Label *) label_pointers;
};

static void encoder_deinit(struct encoder *encoder)
{
    vector_deinit(&encoder->heap_totals);
    gzip_deinit(&encoder->gzip);
    buffer_deinit(&encoder->packed);
    interner_deinit(&encoder->strings);
    interner_deinit(&encoder->mappings);
    interner_deinit(&encoder->functions);
    interner_deinit(&encoder->locations);
    free(encoder->steps);
    free(encoder->label_spans);
    buffer_deinit(&encoder->packed_labels);
    buffer_deinit(&encoder->text);
    vector_deinit(&encoder->ids);
    vector_deinit(&encoder->location_ids);
    vector_deinit(&encoder->lines);
    vector_deinit(&encoder->line_pointers);
    vector_deinit(&encoder->labels);
    vector_deinit(&encoder->label_pointers);
}

static void emit(struct encoder *encoder, Pprof__Profile piece)
{
    piece.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor);
    size_t size = pprof__profile__get_packed_size(&piece);
    uint8_t *room = buffer_room(&encoder->packed, size);
    if (room)
        encoder->packed.size += pprof__profile__pack(&piece, room);
    encoder->size += size;
}

/* Whether the key is new to the table, so that the caller has to emit what it stands for. */
static bool declare(struct encoder *encoder, struct interner *table, const void *key, size_t size,
                    uint32_t *id_ret)
{
    size_t count = interner_count(table);
    uint32_t id = interner_add(table, key, size);
    encoder->failed |= id == INTERNER_NONE;
    *id_ret = id + 1;
    return id == count;
}

static int64_t string_for(struct encoder *encoder, const char *text)
{
    size_t size = strnlen(text, encoder->limits.text_bytes);
    while ((text[size] & 0xc0) == 0x80)
        size--;
    uint32_t id;
    if (declare(encoder, &encoder->strings, text, size, &id)) {
        char *string = (char *)interner_get(&encoder->strings, id - 1);
        emit(encoder, (Pprof__Profile){.n_string_table = 1, .string_table = &string});
    }
    return (int64_t)id - 1;
}

static int64_t text_for(struct encoder *encoder, uint32_t text)
{
    return string_for(encoder, profile_text(encoder->profile, text));
}

static uint32_t mapping_for(struct encoder *encoder, uint32_t module_id)
{
    uint32_t id;
    if (!declare(encoder, &encoder->mappings, &module_id, sizeof(module_id), &id))
        return id;
    struct profile_module module = profile_module(encoder->profile, module_id);
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = id;
    mapping.memory_start = module.start_address;
    mapping.memory_limit = module.end_address;
    mapping.file_offset = module.file_offset;
    mapping.filename = module_id ? text_for(encoder, module.path) : string_for(encoder, "[python]");
    mapping.build_id = text_for(encoder, module.build_id);
    mapping.has_functions = mapping.has_filenames = true;
    mapping.has_line_numbers = mapping.has_inline_frames = true;
    emit(encoder, (Pprof__Profile){.n_mapping = 1, .mapping = &(Pprof__Mapping *){&mapping}});
    return id;
}

static int64_t name_for(struct encoder *encoder, struct profile_frame frame)
{
    const struct profile *profile = encoder->profile;
    struct profile_function function = profile_function(profile, frame.function);
    const char *place = profile_text(profile, function.file);
    if (!*place && function.kind != FUNCTION_UNNAMED)
        place =
            text_base_name(profile_text(profile, profile_module(profile, function.module).path));
    if (!encoder->limits.full_names || !*place)
        return text_for(encoder, function.name);
    AUTO_FREE char *name = text_format("%s (%s)", profile_text(profile, function.name), place);
    encoder->failed |= !name;
    return string_for(encoder, name ? name : "");
}

/* pprof's lines have no file of their own, so a function that spans files is one for each. */
static uint32_t function_for(struct encoder *encoder, struct profile_frame frame)
{
    uint32_t key[] = {frame.function, frame.file};
    uint32_t id;
    if (!declare(encoder, &encoder->functions, key, sizeof(key), &id))
        return id;
    struct profile_function source = profile_function(encoder->profile, frame.function);
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.id = id;
    function.name = name_for(encoder, frame);
    function.system_name = text_for(encoder, source.system_name);
    function.filename = text_for(encoder, frame.file);
    function.start_line = frame.file == source.file ? source.first_line : 0;
    emit(encoder, (Pprof__Profile){.n_function = 1, .function = &(Pprof__Function *){&function}});
    return id;
}

/* Of the frames in encoder->ids: a physical one last, after those inlined into it. */
static uint32_t location_for(struct encoder *encoder)
{
    size_t count = encoder->ids.count;
    uint32_t id;
    if (!declare(encoder, &encoder->locations, encoder->ids.items, count * sizeof(uint32_t), &id))
        return id;
    if (!vector_resize(&encoder->lines, count) || !vector_resize(&encoder->line_pointers, count)) {
        encoder->failed = true;
        return id;
    }
    struct profile_frame frame = {0};
    for (size_t i = 0; i < count; i++) {
        frame = profile_frame(encoder->profile, encoder->ids.items[i]);
        Pprof__Line *line = encoder->line_pointers.items[i] = &encoder->lines.items[i];
        pprof__line__init(line);
        line->function_id = function_for(encoder, frame);
        line->line = frame.line;
    }
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = id;
    location.mapping_id =
        mapping_for(encoder, profile_function(encoder->profile, frame.function).module);
    location.address = frame.address;
    location.n_line = count;
    location.line = encoder->line_pointers.items;
    emit(encoder, (Pprof__Profile){.n_location = 1, .location = &(Pprof__Location *){&location}});
    return id;
}

static struct step step_for(struct encoder *encoder, uint32_t stack)
{
    struct step *step = &encoder->steps[stack];
    if (step->location)
        return *step;
    encoder->ids.count = 0;
    struct tree_node node;
    do {
        node = encoder->profile->stacks.nodes.items[stack];
        encoder->failed |= !vector_append(&encoder->ids, node.item);
        stack = node.parent;
    } while (stack != TREE_ROOT && profile_frame(encoder->profile, node.item).is_inlined);
    *step = (struct step){location_for(encoder), stack};
    return *step;
}

static void gather_locations(struct encoder *encoder, uint32_t stack)
{
    encoder->location_ids.count = 0;
    while (stack != TREE_ROOT) {
        struct step step = step_for(encoder, stack);
        encoder->failed |= !vector_append(&encoder->location_ids, step.location);
        stack = step.caller;
    }
    size_t count = encoder->location_ids.count;
    size_t depth = encoder->limits.depth;
    if (count <= depth)
        return;
    uint64_t *ids = encoder->location_ids.items;
    memmove(ids + depth / 2, ids + count - (depth - depth / 2), (depth - depth / 2) * sizeof(*ids));
    encoder->location_ids.count = depth;
    encoder->ids.count = 0;
    encoder->failed |= !vector_append(&encoder->ids, encoder->profile->truncation_frame);
    ids[depth / 2] = location_for(encoder);
}

/* The first label with a key wins. */
static void add_label(struct encoder *encoder, const char *key, const char *value)
{
    if (!*value)
        return;
    Pprof__Label label = PPROF__LABEL__INIT;
    label.key = string_for(encoder, key);
    vector_for_each (other, &encoder->labels) {
        if (other->key == label.key)
            return;
    }
    label.str = string_for(encoder, value);
    encoder->failed |= !vector_append(&encoder->labels, label);
}

/* As text, which pprof's -tagfocus, -tagroot and Pyroscope all take. */
static void add_number_label(struct encoder *encoder, const char *key, uint32_t number)
{
    char text[12];
    snprintf(text, sizeof(text), "%u", number);
    add_label(encoder, key, number ? text : "");
}

static bool is_own_label(const char *key)
{
    return strcmp(key, "pid") == 0 || strcmp(key, "thread_id") == 0 ||
           strcmp(key, "thread_name") == 0;
}

/* Keys that are taken, or that a reader would refuse, get a prefix. */
static const char *key_for_tag(struct encoder *encoder, const char *key)
{
    struct buffer *text = &encoder->text;
    bool plain = encoder->limits.plain_keys;
    buffer_clear(text);
    if (!*key || is_own_label(key) || strncmp(key, "pprof::", strlen("pprof::")) == 0 ||
        (plain && (!isalpha((unsigned char)*key) || strcmp(key, "service_name") == 0)))
        buffer_put_string(text, "tag_");
    for (; *key; key++)
        buffer_put_u8(text, !plain || isalnum((unsigned char)*key) ? (uint8_t)*key : '_');
    encoder->failed |= text->failed;
    return buffer_string(text);
}

static void gather_labels(struct encoder *encoder, const struct profile_origin *origin)
{
    const struct profile *profile = encoder->profile;
    encoder->labels.count = 0;
    encoder->failed |= !tree_path(&profile->tag_sets, origin->tag_set, &encoder->ids);
    for (size_t i = 0; i < MIN_OF(encoder->ids.count, encoder->limits.tags); i++) {
        struct profile_tag tag =
            profile_tag(profile, encoder->ids.items[encoder->ids.count - 1 - i]);
        add_label(encoder, key_for_tag(encoder, profile_text(profile, tag.key)),
                  profile_text(profile, tag.value));
    }
    add_label(encoder, "hostname", profile_text(profile, origin->host));
    add_number_label(encoder, "pid", origin->pid);
    add_number_label(encoder, "thread_id", origin->tid);
    add_label(encoder, "thread_name", profile_text(profile, origin->thread_name));
    add_label(encoder, "pprof::base", origin->is_base ? "true" : "");

    encoder->label_pointers.count = 0;
    vector_for_each (label, &encoder->labels)
        encoder->failed |= !vector_append(&encoder->label_pointers, label);
}

/* A Sample that has only labels. Many samples share them, so they are packed once. */
static struct label_span labels_for(struct encoder *encoder, uint32_t origin_id)
{
    struct label_span *span = &encoder->label_spans[origin_id];
    if (span->is_known)
        return *span;
    struct profile_origin origin = profile_origin(encoder->profile, origin_id);
    gather_labels(encoder, &origin);
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_label = encoder->label_pointers.count;
    sample.label = encoder->label_pointers.items;
    struct buffer *packed = &encoder->packed_labels;
    uint8_t *room = buffer_room(packed, pprof__sample__get_packed_size(&sample));
    encoder->failed |= !room;
    *span = (struct label_span){packed->size, room ? pprof__sample__pack(&sample, room) : 0, true};
    packed->size += span->size;
    return *span;
}

static size_t size_of_varints(const uint64_t *values, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += varint_size(values[i]);
    return size;
}

/* A packed repeated field, whose values take `size` bytes. Returns its end. */
static uint8_t *store_varints(uint8_t *at, uint8_t key, const uint64_t *values, size_t count,
                              size_t size)
{
    *at++ = key;
    at = varint_store(at, size);
    for (size_t i = 0; i < count; i++)
        at = varint_store(at, values[i]);
    return at;
}

struct sample {
    uint32_t stack;
    uint32_t origin;
    size_t value_count;
    uint64_t values[MOST_VALUES]; /* In the order of the header's types. */
};

static struct sample sample_at(const struct encoder *encoder, size_t position)
{
    const struct profile *profile = encoder->profile;
    if (!mode_counts_bytes(profile->mode)) {
        struct tree_node key = profile->totals.nodes.items[position + 1];
        const struct cost *cost = &profile->costs.items[position + 1];
        return (struct sample){
            key.parent, key.item, 3, {cost->snapshots, cost->cpu_ns, cost->wall_ns}};
    }
    const struct heap_total *total = &encoder->heap_totals.items[position];
    return (struct sample){total->stack,
                           total->origin,
                           4,
                           {(uint64_t)round(total->allocated.objects), total->allocated.bytes,
                            (uint64_t)round(total->in_use.objects), total->in_use.bytes}};
}

/* Nearly all of a large file is samples, and protobuf-c takes several times as long over one. */
static void emit_sample(struct encoder *encoder, struct sample sample)
{
    gather_locations(encoder, sample.stack);
    struct label_span labels = labels_for(encoder, sample.origin);
    uint64_t *values = sample.values;
    uint64_t sign = profile_origin(encoder->profile, sample.origin).is_base ? UINT64_MAX : 1;
    for (size_t i = 0; i < sample.value_count; i++)
        values[i] *= sign;
    const uint64_t *ids = encoder->location_ids.items;
    size_t ids_size = size_of_varints(ids, encoder->location_ids.count);
    size_t values_size = size_of_varints(values, sample.value_count);
    size_t size = 1 + varint_size(ids_size) + ids_size + 1 + varint_size(values_size) +
                  values_size + labels.size;
    size_t whole_size = 1 + varint_size(size) + size;
    uint8_t *at = encoder->failed ? NULL : buffer_room(&encoder->packed, whole_size);
    if (!at)
        return;
    *at++ = KEY_SAMPLE;
    at = varint_store(at, size);
    at = store_varints(at, KEY_LOCATIONS, ids, encoder->location_ids.count, ids_size);
    at = store_varints(at, KEY_VALUES, values, sample.value_count, values_size);
    memcpy(at, encoder->packed_labels.data + labels.start, labels.size);
    encoder->packed.size += whole_size;
    encoder->size += whole_size;
}

static Pprof__ValueType value_type(struct encoder *encoder, const char *name, const char *unit)
{
    Pprof__ValueType type = PPROF__VALUE_TYPE__INIT;
    type.type = string_for(encoder, name);
    type.unit = string_for(encoder, unit);
    return type;
}

static void emit_types(struct encoder *encoder)
{
    /* By whether the mode counts bytes. Those are the types of Go's heap profiles. */
    static const char *const names[2][MOST_VALUES][2] = {
        {{"samples", "count"}, {"cpu", "nanoseconds"}, {"wall", "nanoseconds"}},
        {{"alloc_objects", "count"},
         {"alloc_space", "bytes"},
         {"inuse_objects", "count"},
         {"inuse_space", "bytes"}},
    };
    enum profile_mode mode = encoder->profile->mode;
    bool counts_bytes = mode_counts_bytes(mode);
    Pprof__ValueType types[MOST_VALUES];
    Pprof__ValueType *pointers[] = {types, types + 1, types + 2, types + 3};
    size_t count = counts_bytes ? 4 : 3;
    for (size_t i = 0; i < count; i++)
        types[i] = value_type(encoder, names[counts_bytes][i][0], names[counts_bytes][i][1]);
    Pprof__ValueType period = counts_bytes ? value_type(encoder, "space", "bytes") : types[1];
    size_t shown = mode == MODE_CPU || mode == MODE_ALLOCATED ? 1 : count - 1;
    emit(encoder, (Pprof__Profile){
                      .n_sample_type = count,
                      .sample_type = pointers,
                      .period_type = &period,
                      .period = counts_bytes ? 0 : (int64_t)encoder->profile->period_ns,
                      .default_sample_type = types[shown].type,
                  });
}

static void emit_header(struct encoder *encoder, int64_t delay_ns)
{
    const struct profile *profile = encoder->profile;
    string_for(encoder, "");
    emit_types(encoder);
    label_put_title(&encoder->text, profile);
    int64_t comment = string_for(encoder, buffer_string(&encoder->text));
    emit(encoder, (Pprof__Profile){
                      .time_nanos = profile->start_unix_ns + profile->from_ns + delay_ns,
                      .duration_nanos = profile->until_ns - profile->from_ns,
                      .n_comment = 1,
                      .comment = &comment,
                  });
    mapping_for(encoder, profile->main_module);
}

/* With a sink, `out` is its buffer. */
static struct error *encode(const struct profile *profile, const struct pprof_limits *limits,
                            int64_t delay_ns, size_t *position, struct buffer *out,
                            struct sink *sink)
{
    CLEANUP(encoder_deinit)
    struct encoder encoder = {
        .profile = profile,
        .limits = *limits,
        .steps = calloc(profile->stacks.nodes.count, sizeof(struct step)),
        .label_spans = calloc(interner_count(&profile->origins), sizeof(struct label_span)),
    };
    bool counts_bytes = mode_counts_bytes(profile->mode);
    if (!encoder.steps || !encoder.label_spans ||
        (counts_bytes && !heap_totals_find(profile, &encoder.heap_totals)))
        return error_no_memory();
    size_t end = counts_bytes ? encoder.heap_totals.count : profile_total_count(profile);
    gzip_init(&encoder.gzip, out);
    emit_header(&encoder, delay_ns);
    for (size_t count = 1; *position < end; count++) {
        emit_sample(&encoder, sample_at(&encoder, (*position)++));
        if (encoder.packed.size >= COMPRESS_SIZE)
            gzip_consume(&encoder.gzip, &encoder.packed, false);
        if (count == limits->samples || encoder.size >= limits->bytes || encoder.failed ||
            (sink && !sink_drain(sink)))
            break;
    }
    gzip_consume(&encoder.gzip, &encoder.packed, true);
    return encoder.failed ? error_no_memory() : buffer_error(out);
}

struct error *pprof_write(const struct profile *profile, struct sink *sink)
{
    static const struct pprof_limits none = {
        .samples = SIZE_MAX,
        .bytes = SIZE_MAX,
        .depth = SIZE_MAX,
        .text_bytes = INT32_MAX,
        .tags = SIZE_MAX,
    };
    size_t position = 0;
    return encode(profile, &none, 0, &position, &sink->out, sink);
}

struct error *pprof_encode_part(const struct profile *profile, const struct pprof_limits *limits,
                                int64_t delay_ns, size_t *position, struct buffer *out)
{
    return encode(profile, limits, delay_ns, position, out, NULL);
}
