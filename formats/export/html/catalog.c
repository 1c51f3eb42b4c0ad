#include "formats/export/html/catalog.h"

#include "formats/export/sink.h"
#include "formats/profile/label.h"
#include "formats/profile/source.h"

struct function_entry {
    const char *name;
    const char *place;
    const char *package;
    const char *kind;
};

struct entry {
    uint32_t function;
    uint32_t file;
    uint32_t line;
};

static uint32_t intern(struct catalog *catalog, struct interner *table, const void *data,
                       size_t size)
{
    uint32_t id = interner_add(table, data, size);
    catalog->failed |= id == INTERNER_NONE;
    return id == INTERNER_NONE ? 0 : id;
}

/* Adds the function that `catalog->label` spells. */
static uint32_t add_function(struct catalog *catalog, struct function_entry function)
{
    size_t known_count = interner_count(&catalog->labels);
    const char *label = buffer_string(&catalog->label);
    uint32_t id = intern(catalog, &catalog->labels, label, strlen(label));
    catalog->failed |= catalog->label.failed;
    if (id == known_count) {
        struct buffer *out = &catalog->functions_json;
        buffer_put_string(out, id ? ",{\"name\":" : "{\"name\":");
        put_json_string(out, function.name);
        buffer_put_string(out, ",\"place\":");
        put_json_string(out, function.place);
        buffer_put_string(out, ",\"package\":");
        put_json_string(out, function.package);
        buffer_printf(out, ",\"kind\":\"%s\"}", function.kind);
    }
    buffer_clear(&catalog->label);
    return id;
}

void catalog_init(struct catalog *catalog, const struct profile *profile)
{
    *catalog = (struct catalog){.profile = profile};
    struct entry none = {add_function(catalog, (struct function_entry){"", "", "", "other"}), 0, 0};
    intern(catalog, &catalog->frames, &none, sizeof(none));
    intern(catalog, &catalog->files, &none.file, sizeof(none.file));
}

void catalog_deinit(struct catalog *catalog)
{
    interner_deinit(&catalog->labels);
    interner_deinit(&catalog->frames);
    interner_deinit(&catalog->files);
    map_deinit(&catalog->frame_ids);
    map_deinit(&catalog->own_files);
    map_deinit(&catalog->python_files);
    buffer_deinit(&catalog->label);
    buffer_deinit(&catalog->functions_json);
}

/* As page/widgets.js lists them. */
static const char *kind_of(enum category category, enum provenance provenance)
{
    if (provenance == PROVENANCE_OWN)
        return "own";
    switch (category) {
    case CATEGORY_PYTHON:
        return provenance == PROVENANCE_PACKAGE ? "package" : "standard";
    case CATEGORY_KERNEL:
        return "kernel";
    case CATEGORY_OTHER:
        return "other";
    default:
        return "native";
    }
}

uint32_t catalog_add_frame(struct catalog *catalog, uint32_t frame_id)
{
    const uint64_t *known = map_find(&catalog->frame_ids, frame_id);
    if (known || !frame_id)
        return known ? (uint32_t)*known : 0;

    const struct profile *profile = catalog->profile;
    struct profile_frame frame = profile_frame(profile, frame_id);
    enum category category = category_of(profile, frame_id);
    struct function_note note = profile_note(profile, frame_id);
    struct function_entry function = {
        .name = profile_text(profile, profile_function(profile, frame.function).name),
        .place = label_place(profile, frame_id),
        .package = profile_text(profile, note.is_import ? 0 : note.package),
        .kind = kind_of(category, note.provenance),
    };
    label_put_function(&catalog->label, profile, frame_id);
    struct entry entry = {
        .function = add_function(catalog, function),
        .file = intern(catalog, &catalog->files, &frame.file, sizeof(frame.file)),
        .line = frame.line,
    };
    uint32_t id = intern(catalog, &catalog->frames, &entry, sizeof(entry));
    catalog->failed |=
        !map_put(&catalog->frame_ids, frame_id, id) ||
        (note.provenance == PROVENANCE_OWN && !map_slot(&catalog->own_files, entry.file)) ||
        (category == CATEGORY_PYTHON && !map_slot(&catalog->python_files, entry.file));
    return id;
}

uint32_t catalog_add_stand_in(struct catalog *catalog, uint32_t stack)
{
    const struct profile *profile = catalog->profile;
    uint32_t package = profile_stack_package(profile, stack);
    if (!package)
        return catalog_add_frame(catalog, profile->stacks.nodes.items[stack].item);
    buffer_printf(&catalog->label, "[%s]", profile_text(profile, package));
    struct function_entry function = {buffer_string(&catalog->label), "",
                                      profile_text(profile, package), "other"};
    struct entry entry = {.function = add_function(catalog, function)};
    return intern(catalog, &catalog->frames, &entry, sizeof(entry));
}

/* The lines of all files that have text. */
struct listing {
    source_place_vector places;
    struct map first_places; /* By file: where its lines start in `places`. */
};

static void listing_deinit(struct listing *listing)
{
    vector_deinit(&listing->places);
    map_deinit(&listing->first_places);
}

static bool listing_fill(struct listing *listing, const struct profile *profile)
{
    bool ok = source_list_lines(profile, &listing->places);
    for (size_t i = listing->places.count; ok && i-- > 0;)
        ok = map_put(&listing->first_places, listing->places.items[i].file, i);
    return ok;
}

static void put_file(const struct catalog *catalog, const struct listing *listing, uint32_t id,
                     struct buffer *out)
{
    const struct profile *profile = catalog->profile;
    uint32_t file;
    memcpy(&file, interner_get(&catalog->files, id), sizeof(file));
    const char *reason = source_reason(profile, file);
    buffer_put_string(out, "{\"name\":");
    put_json_string(out, profile_text(profile, file));
    buffer_put_string(out, ",\"reason\":");
    put_json_string(out, reason ? reason : "");
    buffer_printf(out, ",\"isOwn\":%s,\"isPython\":%s,\"lines\":{",
                  map_find(&catalog->own_files, id) ? "true" : "false",
                  map_find(&catalog->python_files, id) ? "true" : "false");
    const source_place_vector *places = &listing->places;
    const uint64_t *known = map_find(&listing->first_places, file);
    size_t first = known ? (size_t)*known : places->count;
    for (size_t i = first; i < places->count && places->items[i].file == file; i++) {
        buffer_printf(out, "%s\"%u\":", i == first ? "" : ",", places->items[i].line);
        put_json_string(out, source_line(profile, file, places->items[i].line));
    }
    buffer_put_string(out, "}}");
}

void catalog_put(struct catalog *catalog, struct buffer *out)
{
    buffer_printf(out, "\"functions\":[%s],\"frames\":[", buffer_string(&catalog->functions_json));
    for (uint32_t id = 0; id < interner_count(&catalog->frames); id++) {
        struct entry entry;
        memcpy(&entry, interner_get(&catalog->frames, id), sizeof(entry));
        buffer_printf(out, "%s{\"function\":%u,\"file\":%u,\"line\":%u}", id ? "," : "",
                      entry.function, entry.file, entry.line);
    }
    buffer_put_string(out, "],\"files\":[");
    CLEANUP(listing_deinit) struct listing listing = {0};
    catalog->failed |= !listing_fill(&listing, catalog->profile);
    for (uint32_t id = 0; id < interner_count(&catalog->files); id++) {
        buffer_put_string(out, id ? "," : "");
        put_file(catalog, &listing, id, out);
    }
    buffer_put_string(out, "],");
    out->failed |= catalog->failed || catalog->functions_json.failed;
}
