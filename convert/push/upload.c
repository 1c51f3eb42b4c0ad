#include "convert/push/upload.h"

#include "formats/base/duration.h"
#include "formats/base/message.h"
#include "formats/base/text.h"
#include "formats/export/pprof.h"
#include "formats/profile/label.h"

#define FIRST_PAUSE_NS (250 * NS_PER_MS)
#define LONGEST_PAUSE_NS (30 * NS_PER_S)
#define LONGEST_ASKED_PAUSE_S UINT64_C(300)
#define OLDEST_ACCEPTED_NS ((int64_t)(3600 * NS_PER_S))
#define FURTHEST_AHEAD_NS ((int64_t)(600 * NS_PER_S))

enum {
    ATTEMPTS = 6, /* Without --follow. */
};

/*
 * Below the server's defaults: 16,000 samples, a burst of 2 MB, 1,000 frames, 1,024 bytes in a
 * label's name, and 30 labels, of which it and conv add some.
 */
static const struct pprof_limits limits = {
    .samples = 15000,
    .bytes = 1000000,
    .depth = 1000,
    .text_bytes = 1024,
    .tags = 16,
    .plain_keys = true,
    .full_names = true,
};

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

struct error *upload_connect(const struct options *options, struct http **http_ret)
{
    const char *tenant = setting("PYROSCOPE_TENANT_ID");
    for (const char *at = tenant; at && *at; at++) {
        if (*at <= ' ' || *at > '~')
            return error_new("PYROSCOPE_TENANT_ID may hold only visible ASCII characters");
    }
    AUTO_FREE char *header = text_format("X-Scope-OrgID: %s", tenant ? tenant : "");
    /* The characters of a service's name need no encoding. */
    AUTO_FREE char *query = text_format("name=%s&format=pprof&spyName=rawprof", options->service);
    if (!header || !query)
        return error_no_memory();
    struct http_options http = {
        .url = options->push_url,
        .endpoint = "/ingest",
        .query = query,
        .user = setting("PYROSCOPE_BASIC_AUTH_USER"),
        .password = setting("PYROSCOPE_BASIC_AUTH_PASSWORD"),
        .header = tenant ? header : NULL,
        .ca_file = setting("SSL_CERT_FILE"),
    };
    return http_create(&http, http_ret);
}

/*
 * The server answers 422 whenever it fails to store a profile, in an outage too, and only the text
 * tells why (pkg/ingester/pyroscope/ingest_handler.go). These words mean that the profile is at
 * fault.
 */
static bool blames_profile(const char *text)
{
    static const char *const signs[] = {
        "parsing IngestInput",         /* It could not be decoded. */
        "invalid_argument",            /* The distributor's checks. */
        "InvalidArgument",             /* A check further on, as gRPC spells it. */
        "outside of ingestion window", /* Said by those checks, should a proxy rewrite the rest. */
        "exceeds the",
    };
    for (size_t i = 0; i < ARRAY_COUNT(signs); i++) {
        if (strstr(text, signs[i]))
            return true;
    }
    return false;
}

static bool may_pass_later(const struct http_reply *reply)
{
    if (reply->outcome != HTTP_ANSWERED)
        return reply->outcome == HTTP_UNREACHED;
    return reply->status == 408 || reply->status == 429 || reply->status >= 500 ||
           (reply->status == 422 && !blames_profile(reply->text));
}

static struct error *describe(const struct http *http, const struct http_reply *reply)
{
    if (reply->outcome != HTTP_ANSWERED)
        return error_new("cannot reach %s: %s", http_name(http), reply->text);
    const char *advice = reply->status == 401 || reply->status == 403
                             ? "; check PYROSCOPE_BASIC_AUTH_USER, PYROSCOPE_BASIC_AUTH_PASSWORD "
                               "and PYROSCOPE_TENANT_ID"
                         : reply->status < 400 || reply->status == 404 ? "; check the URL"
                                                                       : "";
    return error_new("%s answered %ld%s%s%s", http_name(http), reply->status,
                     *reply->text ? ": " : "", reply->text, advice);
}

static struct http_reply post_patiently(struct http *http, const struct options *options,
                                        const struct buffer *body)
{
    uint64_t pause_ns = FIRST_PAUSE_NS;
    for (unsigned attempt = 1;; attempt++) {
        struct http_reply reply = http_post(http, body);
        if (!may_pass_later(&reply) || (attempt == ATTEMPTS && !options->follow))
            return reply;
        /* A fleet that lost its server together should not come back together. */
        uint64_t jitter_ns = (uint64_t)process_now_ns() % (pause_ns / 4);
        uint64_t asked_ns = MIN_OF(reply.retry_after_s, LONGEST_ASKED_PAUSE_S) * NS_PER_S;
        uint64_t wait_ns = MAX_OF(pause_ns, asked_ns) + jitter_ns;
        struct error *problem = describe(http, &reply);
        message_print(TOOL, "warning: %s; trying again in %s", problem->message,
                      label_time(wait_ns).text);
        error_free(problem);
        process_sleep(wait_ns);
        pause_ns = MIN_OF(2 * pause_ns, LONGEST_PAUSE_NS);
    }
}

/* Null unless the profile's date lies outside what the server takes by default. */
static struct error *blame_date(const struct profile *profile, struct error *answer)
{
    int64_t age_ns = process_now_ns() - (profile->start_unix_ns + profile->from_ns);
    if (age_ns > OLDEST_ACCEPTED_NS)
        return error_wrap(answer,
                          "it was recorded %.1f hours ago, and Pyroscope refuses profiles over an "
                          "hour old unless its reject_older_than is raised",
                          (double)age_ns / OLDEST_ACCEPTED_NS);
    if (age_ns < -FURTHEST_AHEAD_NS)
        return error_wrap(answer, "it is dated in the future: check the recorded host's clock");
    return NULL;
}

struct error *upload_part(struct http *http, const struct options *options,
                          const struct profile *profile, struct upload_position *position,
                          struct error **refusal_ret)
{
    AUTO_BUFFER struct buffer body = {0};
    size_t next = position->total;
    /* The server takes profiles with the same labels and date for copies of one. */
    int64_t delay_ns = (int64_t)(position->part * NS_PER_MS);
    struct error *error = pprof_encode_part(profile, &limits, delay_ns, &next, &body);
    if (error)
        return error;
    struct http_reply reply = post_patiently(http, options, &body);
    *refusal_ret = NULL;
    if (reply.status < 200 || reply.status >= 300) {
        struct error *answer = describe(http, &reply);
        if (may_pass_later(&reply))
            return answer;
        if (reply.status == 400 || reply.status == 422)
            *refusal_ret = blame_date(profile, answer);
        if (*refusal_ret)
            next = profile_total_count(profile);
        else if (reply.status == 413 || reply.status == 422)
            *refusal_ret = answer;
        else
            return answer;
    }
    *position = (struct upload_position){next, position->part + 1};
    return NULL;
}
