/*
 * The interactive report: one file that holds its style, its script and its data, and fetches
 * nothing. All that comes from a recording is inside the data, in base64, so none of it can be
 * markup. The content security policy allows that style and that script, by their hashes, and
 * nothing else.
 */
#include "formats/export/html/html.h"

#include "formats/export/html/data.h"
#include "formats/export/html/report_css.h"
#include "formats/export/html/report_js.h"

static void put_base64(struct buffer *out, const void *data, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        uint8_t bytes[3] = {0};
        size_t count = MIN_OF(size - at, sizeof(bytes));
        memcpy(bytes, (const uint8_t *)data + at, count);
        uint32_t bits = (uint32_t)(bytes[0] << 16 | bytes[1] << 8 | bytes[2]);
        for (size_t i = 0; i < 4; i++)
            buffer_put_u8(out, i > count ? '=' : digits[bits >> (18 - 6 * i) & 63]);
    }
}

struct error *html_write(const struct profile *profile, struct sink *sink)
{
    AUTO_BUFFER struct buffer data = {0};
    struct error *error = html_put_data(&data, profile);
    if (error)
        return error;

    struct buffer *out = &sink->out;
    buffer_put_string(out, "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
                           "<meta http-equiv=\"Content-Security-Policy\" content=\""
                           "default-src 'none'; base-uri 'none'; form-action 'none'; "
                           "require-trusted-types-for 'script'; img-src data:; style-src 'sha256-");
    put_base64(out, report_css_sha256, sizeof(report_css_sha256));
    buffer_put_string(out, "'; script-src 'sha256-");
    put_base64(out, report_js_sha256, sizeof(report_js_sha256));
    buffer_printf(out,
                  "'\">\n<meta name=\"viewport\" content=\"width=device-width\">\n"
                  "<meta name=\"generator\" content=\"rawprof " RAWPROF_VERSION "\">\n"
                  "<title>rawprof</title>\n<link rel=\"icon\" href=\"data:,\">\n<style>%s</style>\n"
                  "<script type=\"module\">%s</script>\n"
                  "<body>\n<noscript>This report needs JavaScript.</noscript>\n"
                  "<script id=\"data\" type=\"application/gzip\">",
                  report_css, report_js);
    put_base64(out, data.data, data.size);
    buffer_put_string(out, "</script>\n</html>\n");
    return NULL;
}
