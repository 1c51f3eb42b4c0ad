/*
 * An SVG with the root on top. It holds the picture twice: drawn, for viewers that run no script,
 * and as data, from which flamegraph.js draws only the frames that are wide enough to see.
 *
 * In a comparison a frame's width is its time in both runs, so that what has gone stays visible.
 */
#include <math.h>

#include "formats/base/duration.h"
#include "formats/base/text.h"
#include "formats/export/export.h"
#include "formats/export/flamegraph_js.h"
#include "formats/export/memory_notes.h"
#include "formats/profile/call_tree.h"
#include "formats/profile/estimate.h"

/* In pixels. flamegraph.js reads what it needs of these from the data. */
enum {
    WIDTH = 1200,
    MARGIN = 10,
    HEADER_HEIGHT = 84,
    ROW_HEIGHT = 18,
    CHARACTER_WIDTH = 7,
    LEAST_DRAWN_WIDTH = 1,
    LEGEND_STEP = 90,
    TITLE_CHARACTERS = 90,
    SHADES = 4, /* Of red, and of blue. */
};

/* The categories; then unchanged, the shades of slower, and those of faster. */
static const char *const fills[] = {
    "#fbc96a", "#7fc8a9", "#bfe6d3", "#9fbdf0", "#d5d8dc", "#e8e8e8", "#fbd9d3",
    "#f7b0a5", "#f28b7d", "#ec6656", "#d6e4f7", "#aecaf0", "#86b0e8", "#6398e0",
};

enum {
    FILL_UNCHANGED = CATEGORY_COUNT,
    FILL_SLOWEST = FILL_UNCHANGED + SHADES,
    FILL_FASTEST = FILL_SLOWEST + SHADES,
};

struct graph {
    const struct profile *profile;
    struct sink *sink;
    struct call_tree tree;
    struct call root;
    double greatest_change_ns;
};

static double width_ns(const struct call *call)
{
    return (double)call->total_ns + (double)call->base_total_ns;
}

static double change_ns(const struct call *call)
{
    return (double)call->total_ns - (double)call->base_total_ns;
}

static double pixels(const struct graph *graph, double ns)
{
    return ns * (WIDTH - 2 * MARGIN) / fmax(width_ns(&graph->root), 1);
}

static bool is_noise(const struct graph *graph, const struct call *call)
{
    if (mode_counts_bytes(graph->profile->mode))
        return estimate_is_chance(call->total_ns, call->base_total_ns, call->variance);
    const uint64_t intervals[] = {estimate_interval(graph->profile, false),
                                  estimate_interval(graph->profile, true)};
    return estimate_is_noise((uint64_t[]){call->total_ns, call->base_total_ns}, intervals);
}

static unsigned fill_of(const struct graph *graph, const struct call *call)
{
    if (!graph->profile->has_base)
        return call == &graph->root ? CATEGORY_OTHER : category_of(graph->profile, call->frame);
    if (is_noise(graph, call))
        return FILL_UNCHANGED;
    double share = fabs(change_ns(call)) / fmax(graph->greatest_change_ns, 1);
    unsigned shade = (unsigned)fmin(SHADES, SHADES * sqrt(share) + 0.25);
    return FILL_UNCHANGED + shade + (shade && change_ns(call) < 0 ? SHADES : 0);
}

static void put_xml(struct buffer *out, const char *text)
{
    put_xml_text(out, text, strlen(text));
}

static void put_cut(struct buffer *out, const char *text, size_t characters)
{
    size_t size = strlen(text);
    size_t kept = size <= characters ? size : characters - strlen("..");
    while ((text[kept] & 0xc0) == 0x80)
        kept--;
    put_xml_text(out, text, kept);
    buffer_put_string(out, kept < size ? ".." : "");
}

static void put_frame(const struct graph *graph, const struct call *call, const char *label,
                      double start_ns, uint32_t row)
{
    struct buffer *out = &graph->sink->out;
    double x = MARGIN + pixels(graph, start_ns);
    double width = pixels(graph, width_ns(call));
    uint32_t y = HEADER_HEIGHT + row * ROW_HEIGHT;
    enum profile_mode mode = graph->profile->mode;
    buffer_put_string(out, "<g><title>");
    put_xml(out, label);
    if (graph->profile->has_base)
        buffer_printf(out, "\nfrom %s to", label_amount(mode, call->base_total_ns).text);
    buffer_printf(out, "\n%s", label_amount(mode, call->total_ns).text);
    if (mode_counts_bytes(mode))
        buffer_printf(out, " %s", estimate_margin(call->variance).text);
    buffer_printf(out,
                  "</title><rect x=\"%.1f\" y=\"%u\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>", x,
                  y, width, ROW_HEIGHT - 1, fills[fill_of(graph, call)]);
    if (width >= 5 * CHARACTER_WIDTH) {
        buffer_printf(out, "<text x=\"%.1f\" y=\"%u\">", x + 3, y + ROW_HEIGHT - 5);
        put_cut(out, label, (size_t)(width / CHARACTER_WIDTH) - 1);
        buffer_put_string(out, "</text>");
    }
    buffer_put_string(out, "</g>\n");
}

static bool is_drawn(const struct graph *graph, const struct call *call)
{
    return pixels(graph, width_ns(call)) >= LEAST_DRAWN_WIDTH;
}

static struct error *put_frames(const struct graph *graph)
{
    AUTO_VECTOR VECTOR(double) next_start_ns = {0}; /* By depth. */
    buffer_put_string(&graph->sink->out, "<g id=\"frames\">\n");
    put_frame(graph, &graph->root, "all", 0, 0);
    for (size_t i = 0; i < graph->tree.calls.count && sink_drain(graph->sink); i++) {
        const struct call *call = &graph->tree.calls.items[i];
        if (!vector_resize(&next_start_ns, call->depth + 2))
            return error_no_memory();
        double start_ns = next_start_ns.items[call->depth];
        next_start_ns.items[call->depth] += width_ns(call);
        next_start_ns.items[call->depth + 1] = start_ns;
        if (is_drawn(graph, call))
            put_frame(graph, call, interner_get(&graph->tree.labels, call->label), start_ns,
                      call->depth + 1);
    }
    buffer_put_string(&graph->sink->out, "</g>\n");
    return NULL;
}

static void put_legend_entry(struct buffer *out, int place, unsigned fill, const char *name)
{
    int x = MARGIN + place * LEGEND_STEP;
    buffer_printf(out,
                  "<rect x=\"%d\" y=\"37\" width=\"12\" height=\"12\" fill=\"%s\"/>"
                  "<text x=\"%d\" y=\"47\">%s</text>",
                  x, fills[fill], x + 16, name);
}

static void put_legend(const struct graph *graph)
{
    const struct profile *profile = graph->profile;
    struct buffer *out = &graph->sink->out;
    bool counts_bytes = mode_counts_bytes(profile->mode);
    int place = 0;
    buffer_put_string(out, "<g id=\"legend\">");
    if (profile->has_base) {
        put_legend_entry(out, place++, FILL_SLOWEST, counts_bytes ? "Larger" : "Slower");
        put_legend_entry(out, place++, FILL_FASTEST, counts_bytes ? "Smaller" : "Faster");
    } else {
        for (; place < CATEGORY_OTHER; place++)
            put_legend_entry(out, place, (unsigned)place, label_category((enum category)place));
    }
    buffer_printf(out, "<text x=\"%d\" y=\"47\" fill=\"#555\">", MARGIN + place * LEGEND_STEP);
    if (profile->has_base)
        buffer_printf(out, "Widths add up both runs. From %s to ",
                      label_amount(profile->mode, graph->root.base_total_ns).text);
    if (counts_bytes && !profile->has_base)
        memory_put_total(out, profile);
    else
        buffer_printf(out, "%s of %s", label_amount(profile->mode, graph->root.total_ns).text,
                      label_mode(profile->mode));
    buffer_put_string(out, "</text></g>\n");
}

static struct error *put_header(const struct graph *graph)
{
    uint32_t rows = 1;
    vector_for_each (call, &graph->tree.calls)
        rows = is_drawn(graph, call) ? MAX_OF(rows, call->depth + 2) : rows;
    uint32_t height = HEADER_HEIGHT + rows * ROW_HEIGHT + MARGIN;
    AUTO_BUFFER struct buffer title = {0};
    label_put_title(&title, graph->profile);

    struct buffer *out = &graph->sink->out;
    buffer_printf(out,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
                  "viewBox=\"0 0 %d %u\" font-family=\"monospace\" font-size=\"11.5\">\n"
                  "<style>#frames g{cursor:pointer}#frames rect{stroke:#fff;stroke-width:.5}"
                  "#frames g:hover rect{stroke:#222;stroke-width:1}</style>\n"
                  "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
                  "<text x=\"%d\" y=\"24\" font-size=\"15\" font-weight=\"bold\">",
                  WIDTH, height, WIDTH, height, MARGIN);
    put_cut(out, buffer_string(&title), TITLE_CHARACTERS);
    buffer_put_string(out, "</text>\n");
    put_legend(graph);
    return buffer_error(&title);
}

static void put_call_data(const struct graph *graph, const struct call *call, uint32_t row,
                          uint32_t label)
{
    bool counts_bytes = mode_counts_bytes(graph->profile->mode);
    uint64_t unit = counts_bytes ? 1 : NS_PER_US;
    const uint64_t fields[] = {row,
                               label,
                               fill_of(graph, call),
                               call->total_ns / unit,
                               call->base_total_ns / unit,
                               (uint64_t)(2 * sqrt(call->variance))};
    for (size_t i = 0; i < ARRAY_COUNT(fields) - !counts_bytes; i++) {
        buffer_put_string(&graph->sink->out, row || i ? "," : "");
        put_number(&graph->sink->out, fields[i]);
    }
}

static struct error *put_data(const struct graph *graph)
{
    struct buffer *out = &graph->sink->out;
    buffer_printf(
        out,
        "<script id=\"data\" type=\"application/json\">{\"margin\":%d,\"top\":%d,"
        "\"rowHeight\":%d,\"characterWidth\":%d,\"compares\":%s,\"countsBytes\":%s,\"fills\":[",
        MARGIN, HEADER_HEIGHT, ROW_HEIGHT, CHARACTER_WIDTH,
        graph->profile->has_base ? "true" : "false",
        mode_counts_bytes(graph->profile->mode) ? "true" : "false");
    for (size_t i = 0; i < ARRAY_COUNT(fills); i++)
        buffer_printf(out, "%s\"%s\"", i ? "," : "", fills[i]);
    buffer_put_string(out, "],\n\"labels\":[\"all\"");
    AUTO_BUFFER struct buffer json = {0};
    AUTO_FREE uint32_t *numbers = calloc(interner_count(&graph->tree.labels), sizeof(uint32_t));
    if (!numbers)
        return error_no_memory();
    uint32_t label_count = 1;
    for (size_t i = 0; i < graph->tree.calls.count && sink_drain(graph->sink); i++) {
        uint32_t label = graph->tree.calls.items[i].label;
        if (numbers[label])
            continue;
        numbers[label] = label_count++;
        json.size = 0;
        put_json_string(&json, interner_get(&graph->tree.labels, label));
        buffer_put_string(out, ",\n");
        put_xml_text(out, (const char *)json.data, json.size);
    }
    buffer_put_string(out, "],\n\"calls\":[");
    put_call_data(graph, &graph->root, 0, 0);
    for (size_t i = 0; i < graph->tree.calls.count && sink_drain(graph->sink); i++) {
        const struct call *call = &graph->tree.calls.items[i];
        put_call_data(graph, call, call->depth + 1, numbers[call->label]);
        buffer_put_string(out, i % 1024 ? "" : "\n");
    }
    buffer_put_string(out, "]}</script>\n");
    return buffer_error(&json);
}

static void graph_deinit(struct graph *graph)
{
    call_tree_deinit(&graph->tree);
}

struct error *flamegraph_write(const struct profile *profile, struct sink *sink)
{
    CLEANUP(graph_deinit)
    struct graph graph = {
        .profile = profile,
        .sink = sink,
        .root.total_ns = profile_time(profile, &profile->sum),
        .root.base_total_ns = profile_time(profile, &profile->base_sum),
        .root.variance = profile->sum.variance + profile->base_sum.variance,
    };
    struct error *error = call_tree_init(&graph.tree, profile);
    if (error)
        return error;
    vector_for_each (call, &graph.tree.calls)
        graph.greatest_change_ns = fmax(graph.greatest_change_ns, fabs(change_ns(call)));
    error = put_header(&graph);
    if (!error)
        error = put_frames(&graph);
    if (!error)
        error = put_data(&graph);
    buffer_printf(&sink->out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", flamegraph_js);
    return error;
}
