#include "convert/push/http.h"

#include <curl/curl.h>
#include <string.h>

#include "convert/push/curl_library.h"
#include "formats/base/text.h"

enum {
    CONNECT_TIMEOUT_S = 10,
    TIMEOUT_S = 30,
    LONGEST_TEXT = 400,
};

#define FOR_EACH_FUNCTION(X) \
    X(easy_init)             \
    X(easy_setopt)           \
    X(easy_perform)          \
    X(easy_getinfo)          \
    X(easy_strerror)         \
    X(easy_cleanup)          \
    X(slist_append)          \
    X(slist_free_all)        \
    X(url)                   \
    X(url_get)               \
    X(url_set)               \
    X(url_cleanup)           \
    X(free)

struct curl {
#define DECLARE(name) __typeof__(curl_##name) *call_##name;
    FOR_EACH_FUNCTION(DECLARE)
};

struct http {
    struct curl curl;
    CURL *handle;
    CURLU *url;
    struct curl_slist *headers;
    struct buffer name;
    struct buffer text;
    char problem[CURL_ERROR_SIZE];
};

static struct error *load(struct curl *curl)
{
    struct error *error = NULL;
    any_function *function = NULL;
#define LOAD(name)                                                       \
    error = error ? error : curl_library_find("curl_" #name, &function); \
    curl->call_##name = (__typeof__(curl->call_##name))function;
    FOR_EACH_FUNCTION(LOAD)
    return error;
}

static size_t keep_text(char *data, size_t size, size_t count, void *context)
{
    struct buffer *text = context;
    buffer_put(text, data, MIN_OF(size * count, LONGEST_TEXT - text->size));
    return size * count;
}

/* Adds nothing if the URL lacks the part. */
static void put_part(struct http *http, struct buffer *out, const char *prefix, CURLUPart which)
{
    char *part = NULL;
    if (http->curl.call_url_get(http->url, which, &part, 0) == CURLUE_OK)
        buffer_printf(out, "%s%s", prefix, part);
    http->curl.call_free(part);
}

static struct error *set_url(struct http *http, const struct http_options *options)
{
    const struct curl *curl = &http->curl;
    if (curl->call_url_set(http->url, CURLUPART_URL, options->url, 0) == CURLUE_OK)
        put_part(http, &http->name, "", CURLUPART_SCHEME);
    const char *scheme = buffer_string(&http->name);
    if (strcmp(scheme, "http") != 0 && strcmp(scheme, "https") != 0)
        return error_new("--push takes a URL such as http://localhost:4040");

    AUTO_BUFFER struct buffer path = {0};
    put_part(http, &path, "", CURLUPART_PATH);
    while (path.size && path.data[path.size - 1] == '/')
        path.size--;
    const char *last = strrchr(buffer_string(&path), '/');
    if (!last || strcmp(last, options->endpoint) != 0)
        buffer_put_string(&path, options->endpoint);
    put_part(http, &http->name, "://", CURLUPART_HOST);
    put_part(http, &http->name, ":", CURLUPART_PORT);
    buffer_put_string(&http->name, buffer_string(&path));
    buffer_string(&http->name);
    bool failed = path.failed || http->name.failed ||
                  curl->call_url_set(http->url, CURLUPART_PATH, buffer_string(&path), 0) ||
                  curl->call_url_set(http->url, CURLUPART_QUERY, options->query, 0);
    return failed ? error_no_memory() : NULL;
}

static bool add_header(struct http *http, const char *header)
{
    struct curl_slist *headers = http->curl.call_slist_append(http->headers, header);
    http->headers = headers ? headers : http->headers;
    return headers != NULL;
}

/* Redirections are not followed, and certificates are checked: those are libcurl's defaults. */
static struct error *configure(struct http *http, const struct http_options *options)
{
    __typeof__(curl_easy_setopt) *set = http->curl.call_easy_setopt;
    CURL *handle = http->handle;
    bool failed =
        !add_header(http, "Content-Type: application/octet-stream") ||
        !add_header(http, "Expect:") || (options->header && !add_header(http, options->header)) ||
        set(handle, CURLOPT_HTTPHEADER, http->headers) || set(handle, CURLOPT_CURLU, http->url) ||
        set(handle, CURLOPT_USERAGENT, "rawprof/" RAWPROF_VERSION) ||
        set(handle, CURLOPT_NOSIGNAL, 1L) ||
        set(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_TIMEOUT_S) ||
        set(handle, CURLOPT_TIMEOUT, (long)TIMEOUT_S) ||
        set(handle, CURLOPT_ERRORBUFFER, http->problem) ||
        set(handle, CURLOPT_WRITEFUNCTION, keep_text) ||
        set(handle, CURLOPT_WRITEDATA, &http->text) ||
        (options->user && set(handle, CURLOPT_USERNAME, options->user)) ||
        (options->password && set(handle, CURLOPT_PASSWORD, options->password)) ||
        (options->ca_file && set(handle, CURLOPT_CAINFO, options->ca_file));
    /* The system's folder would be trusted too. A libcurl that has none refuses the option. */
    if (options->ca_file)
        set(handle, CURLOPT_CAPATH, (char *)NULL);
    return failed ? error_new("cannot set up libcurl") : NULL;
}

struct error *http_create(const struct http_options *options, struct http **http_ret)
{
    struct curl curl;
    struct error *error = load(&curl);
    if (error)
        return error;
    struct http *http = calloc(1, sizeof(*http));
    if (!http)
        return error_no_memory();
    *http = (struct http){.curl = curl, .handle = curl.call_easy_init(), .url = curl.call_url()};
    error = http->handle && http->url ? set_url(http, options) : error_no_memory();
    if (!error)
        error = configure(http, options);
    if (error)
        http_destroy(TAKE(http));
    *http_ret = http;
    return error;
}

void http_destroy(struct http *http)
{
    if (!http)
        return;
    http->curl.call_easy_cleanup(http->handle);
    http->curl.call_url_cleanup(http->url);
    http->curl.call_slist_free_all(http->headers);
    buffer_deinit(&http->name);
    buffer_deinit(&http->text);
    free(http);
}

const char *http_name(const struct http *http)
{
    return (const char *)http->name.data;
}

static bool is_hopeless(CURLcode code)
{
    return code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
           code == CURLE_UNSUPPORTED_PROTOCOL || code == CURLE_URL_MALFORMAT;
}

struct http_reply http_post(struct http *http, const struct buffer *body)
{
    const struct curl *curl = &http->curl;
    buffer_clear(&http->text);
    curl->call_easy_setopt(http->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
    curl->call_easy_setopt(http->handle, CURLOPT_POSTFIELDS, body->data);
    CURLcode code = curl->call_easy_perform(http->handle);
    if (code != CURLE_OK)
        return (struct http_reply){
            .outcome = is_hopeless(code) ? HTTP_HOPELESS : HTTP_UNREACHED,
            .text = *http->problem ? http->problem : curl->call_easy_strerror(code),
        };
    while (http->text.size && http->text.data[http->text.size - 1] <= ' ')
        http->text.size--;
    struct http_reply reply = {.outcome = HTTP_ANSWERED, .text = buffer_string(&http->text)};
    curl_off_t retry_after_s = 0;
    curl->call_easy_getinfo(http->handle, CURLINFO_RESPONSE_CODE, &reply.status);
    curl->call_easy_getinfo(http->handle, CURLINFO_RETRY_AFTER, &retry_after_s);
    reply.retry_after_s = (uint64_t)MAX_OF(retry_after_s, 0);
    return reply;
}
