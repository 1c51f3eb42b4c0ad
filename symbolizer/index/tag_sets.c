#include "symbolizer/index/tag_sets.h"

struct ranked_tag {
    const Raw__Tag *tag;
    size_t rank; /* Of those with one key, the highest wins. */
};

typedef VECTOR(struct ranked_tag) tag_list;

void tag_sets_deinit(struct tag_sets *sets)
{
    interner_deinit(&sets->sets);
}

static int compare_keys(const struct ranked_tag *first, const struct ranked_tag *second)
{
    ProtobufCBinaryData a = first->tag->key;
    ProtobufCBinaryData b = second->tag->key;
    int order = a.len && b.len ? memcmp(a.data, b.data, MIN_OF(a.len, b.len)) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

static int compare_tags(const void *first, const void *second)
{
    const struct ranked_tag *a = first;
    const struct ranked_tag *b = second;
    int order = compare_keys(a, b);
    return order ? order : (a->rank < b->rank) - (a->rank > b->rank);
}

static bool append_tags(tag_list *list, Raw__Tag *const *tags, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!vector_append(list, (struct ranked_tag){tags[i], list->count}))
            return false;
    }
    return true;
}

static void keep_winners(tag_list *list)
{
    vector_sort(list, compare_tags);
    size_t kept = 0;
    vector_for_each (entry, list) {
        if (!kept || compare_keys(&list->items[kept - 1], entry) != 0)
            list->items[kept++] = *entry;
    }
    list->count = kept;
}

static void put_counted(struct buffer *out, ProtobufCBinaryData text)
{
    buffer_put_varint(out, text.len);
    buffer_put(out, text.data, text.len);
}

bool tag_sets_add(struct tag_sets *sets, struct index_writer *writer, const Raw__Header *run,
                  const Raw__TagSet *own, uint32_t *id_ret)
{
    AUTO_VECTOR tag_list list = {0};
    *id_ret = 0;
    if ((run && !append_tags(&list, run->tags, run->n_tags)) ||
        (own && !append_tags(&list, own->tags, own->n_tags)))
        return false;
    if (!list.count)
        return true;
    keep_winners(&list);

    AUTO_BUFFER struct buffer key = {0};
    vector_for_each (entry, &list) {
        put_counted(&key, entry->tag->key);
        put_counted(&key, entry->tag->value);
    }
    size_t known = interner_count(&sets->sets);
    uint32_t id = key.failed ? INTERNER_NONE : interner_add(&sets->sets, key.data, key.size);
    *id_ret = id + 1;
    for (size_t i = 0; id == known && i < list.count; i++) {
        const Raw__Tag *tag = list.items[i].tag;
        index_writer_add(writer, INDEX_TAGS, index_integer(*id_ret),
                         index_text(tag->key.data, tag->key.len),
                         index_text(tag->value.data, tag->value.len));
    }
    return id != INTERNER_NONE;
}
