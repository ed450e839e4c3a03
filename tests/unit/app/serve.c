/* The options of --listen and --push, secrets, the queue, and the parts of a profile. */
#include "app/serve/address.h"
#include "app/serve/destination.h"
#include "app/serve/pprof_builder.h"
#include "app/serve/push_queue.h"
#include "app/serve/secret.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#define ROUNDS 5000

static void assert_text(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    free(text);
}

static void only_loopback_goes_without_a_token(void **state)
{
    static const struct {
        const char *given, *bound;
        bool loopback;
    } cases[] = {
        {"6060", "127.0.0.1:6060", true},
        {"LocalHost:0", "127.0.0.1:0", true},
        {"127.9.9.9:65535", "127.9.9.9:65535", true},
        {"[::1]:1", "[::1]:1", true},
        {":6060", "0.0.0.0:6060", false},
        {"[::]:6060", "[::]:6060", false},
        {"128.0.0.1:80", "128.0.0.1:80", false},
    };
    union address address;
    struct error error;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(address_parse(cases[i].given, &address, &error), 0);
        assert_text(address_text(&address), cases[i].bound);
        assert_int_equal(!listen_check(&(struct listen_options){cases[i].given, NULL}, &error),
                         cases[i].loopback);
        assert_int_equal(listen_check(&(struct listen_options){cases[i].given, "file"}, &error), 0);
    }
}

static void bad_addresses_are_wrong_usage(void **state)
{
    static const char *const cases[] = {NULL,  "",      ":",    "65536",  "-1",      "80x",
                                        "::1", "[::1]", "[]:1", "host:1", "127.1:1", "127.0.0.1"};
    struct error error;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(listen_check(&(struct listen_options){cases[i], "file"}, &error), -EINVAL);
}

static void a_taken_port_is_explained(void **state)
{
    union address address;
    struct error error;

    (void)state;
    address_parse("0", &address, &error);

    int fd = address_listen(&address, &error);
    assert_true(fd >= 0 && address.v4.sin_port);
    assert_int_equal(address_listen(&address, &error), -EADDRINUSE);
    assert_non_null(strstr(error.remedy, "another port"));
    close(fd);
}

static void names_that_others_control_are_not_loopback(void **state)
{
    static const char *const own[] = {"localhost", "localhost:1", "127.0.0.1", "[::1]", "[::1]:80"};
    static const char *const foreign[] = {"",   "127.0.0.1.example", "localhost.example:80",
                                          "[]", "localhost:80.test", "0.0.0.0:80"};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(own); i++)
        assert_true(host_is_loopback(own[i]));
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        assert_false(host_is_loopback(foreign[i]));
}

static void draw_text(uint64_t *seed, const char *alphabet, char *out, size_t size)
{
    size_t length = 1 + random_next(seed) % (size - 1);

    for (size_t i = 0; i < length; i++)
        out[i] = alphabet[random_next(seed) % strlen(alphabet)];
    out[length] = '\0';
}

static void secrets_match_as_strcmp_says(void **state)
{
    uint64_t seed = 1;
    char secret[4], offered[8];

    (void)state;
    assert_false(secret_matches("a", 1, ""));
    for (int round = 0; round < ROUNDS; round++) {
        draw_text(&seed, "a\xe1", secret, sizeof(secret));
        draw_text(&seed, "a\xe1", offered, sizeof(offered));
        assert_int_equal(secret_matches(secret, strlen(secret), offered), !strcmp(secret, offered));
    }
}

static void accepted_addresses_read_back_the_same(void **state)
{
    uint64_t seed = 2;
    int accepted = 0;

    (void)state;
    for (int round = 0; round < 10 * ROUNDS; round++) {
        union address first, second;
        struct error error;
        char text[10];

        draw_text(&seed, "[]::.019", text, sizeof(text));
        if (address_parse(text, &first, &error))
            continue;

        char *printed = address_text(&first);
        assert_int_equal(address_parse(printed, &second, &error), 0);
        assert_memory_equal(&first, &second, sizeof(first));
        assert_int_equal(host_is_loopback(printed),
                         !strchr(text, ':') || !strncmp(text, "[::1]", 5));
        free(printed);
        accepted++;
    }
    assert_true(accepted > 100);
}

/* NULL if it is refused. */
static char *secret_of(const char *bytes, size_t size)
{
    int fd = memfd_create("secret", MFD_CLOEXEC);
    char *path = text_format("/proc/self/fd/%d", fd), *secret = NULL;
    struct error error;

    assert_int_equal(fchmod(fd, 0600), 0);
    assert_int_equal(write(fd, bytes, size), size);
    if (secret_read(path, &secret, &error))
        assert_null(strstr(error.cause, "abc"));
    free(path);
    close(fd);
    return secret;
}

#define SECRET_OF(literal) secret_of(literal, sizeof(literal) - 1)

static void a_secret_is_one_line_however_it_was_saved(void **state)
{
    char long_one[SECRET_MOST_BYTES + 1];

    (void)state;
    assert_text(SECRET_OF("abc"), "abc");
    assert_text(SECRET_OF("\xef\xbb\xbf abc:d e \r\n\r\n"), "abc:d e");
    assert_null(SECRET_OF(" \n"));
    assert_null(SECRET_OF("abc\r\nX-Header: 1"));
    assert_null(SECRET_OF("abc\0d"));
    memset(long_one, 'a', sizeof(long_one));
    assert_null(secret_of(long_one, sizeof(long_one)));
}

static void urls_lead_to_ingest(void **state)
{
    static const struct {
        const char *given, *endpoint;
        bool exposed;
    } cases[] = {
        {"http://localhost:4040", "http://localhost:4040/ingest", false},
        {"http://[::1]:4040/ingest/", "http://[::1]:4040/ingest", false},
        {"HTTPS://a.example/profiles/", "HTTPS://a.example/profiles/ingest", false},
        {"http://[::1]", "http://[::1]/ingest", false},
        {"http://ingest", "http://ingest/ingest", true},
    };
    struct error error;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct push_options options = {.url = cases[i].given};

        assert_int_equal(push_check(&options, &error), 0);
        assert_text(destination_endpoint(&options), cases[i].endpoint);
        assert_int_equal(destination_is_exposed(&options), cases[i].exposed);
    }
}

static void bad_push_options_are_wrong_usage(void **state)
{
    static const char *const urls[] = {"",
                                       "hunter2:4040",
                                       "file:///hunter2",
                                       "http://",
                                       "http:///a",
                                       "http://a b",
                                       "http://me:hunter2@a",
                                       "http://a/?x=hunter2",
                                       "http://:1",
                                       "http://a:",
                                       "http://a:/b",
                                       "http://a:0",
                                       "http://[::1]:65536"};
    const char *labels[] = {"a=1", "",           "a",     "b=",   "=1",  "b=1,c=2",        "b=}",
                            "1=1", "__name__=b", "b c=1", "b=\n", "a=2", "memtrace_part=2"};
    const char *url = "http://a";
    struct error error;

    (void)state;
    for (size_t i = 0; i < COUNT_OF(urls); i++) {
        assert_int_equal(push_check(&(struct push_options){.url = urls[i]}, &error), -EINVAL);
        assert_null(strstr(error.cause, "hunter2"));
    }
    for (size_t i = 1; i < COUNT_OF(labels); i++) {
        const char *pair[] = {labels[0], labels[i]};
        struct push_options options = {.url = url, .labels.list = {pair, 2, 2}};

        assert_int_equal(push_check(&options, &error), -EINVAL);
    }
    assert_int_equal(push_check(&(struct push_options){.url = url, .name = "a{"}, &error), -EINVAL);
    assert_int_equal(push_check(&(struct push_options){.url = url, .tenant = "a\r\nB: c"}, &error),
                     -EINVAL);
    assert_int_equal(push_check(&(struct push_options){.tenant = "a"}, &error), -EINVAL);
}

/* Gives the number in the query of the next request. It accepts those from `first_good` on, and
 * answers the rest with `status`, or for 0 not at all. */
static long answer_one(int listener, long first_good, int status)
{
    char text[4096] = "", rest[4096], answer[128];

    assert_int_equal(poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 60000), 1);

    int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    assert_true(read(fd, text, sizeof(text) - 1) > 0);

    long number = strtol(text + strlen("POST /ingest?"), NULL, 10);
    status = number >= first_good ? 200 : status;
    snprintf(answer, sizeof(answer),
             "HTTP/1.1 %d X\r\nContent-Length: 0\r\nConnection: close\r\n\r\n", status);
    if (status)
        assert_int_equal(send(fd, answer, strlen(answer), MSG_NOSIGNAL), strlen(answer));
    else
        shutdown(fd, SHUT_WR);
    while (read(fd, rest, sizeof(rest)) > 0)
        continue;
    close(fd);
    return number;
}

static long accept_one(int listener)
{
    return answer_one(listener, 0, 200);
}

/* Gives the socket that it sends to. */
static int open_queue(struct push_queue_limits limits, struct push_queue **out)
{
    union address address;
    struct error error;

    setenv("no_proxy", "*", 1);
    address_parse("0", &address, &error);

    int listener = address_listen(&address, &error);
    char *url = text_format("http://127.0.0.1:%d", ntohs(address.v4.sin_port));
    assert_int_equal(push_queue_open(&(struct push_options){.url = url}, limits, out, &error), 0);
    free(url);
    return listener;
}

static void add_numbered(struct push_queue *queue, long number, size_t size)
{
    push_queue_add(queue, text_format("%ld", number),
                   (struct pprof_bytes){{memory_new(size, 1), size, size}});
}

/* Profile 0 always fails. Each of the others is added once the one before it has arrived. */
static void one_profile_never_holds_up_the_rest(void **state)
{
    static const int statuses[] = {0, 408, 429, 500, 502, 503};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(statuses); i++) {
        struct push_queue *queue;
        int listener = open_queue((struct push_queue_limits){1 << 20, 100 * NS_PER_US}, &queue);
        long good = 0, failures = 0;

        add_numbered(queue, 0, 1);
        while (!push_queue_stats(queue).by_outcome[PUSH_REFUSED]) {
            long arrived;

            add_numbered(queue, ++good, 1);
            while (!(arrived = answer_one(listener, 1, statuses[i])))
                assert_in_range(++failures, 1, 200);
            assert_int_equal(arrived, good);
            assert_in_range(good, 1, 100000);
        }
        push_queue_close(queue);
        close(listener);
    }
}

static void an_outage_loses_nothing_however_often_each_has_failed(void **state)
{
    struct push_queue *queue;
    int listener = open_queue((struct push_queue_limits){1 << 20, 2}, &queue);
    unsigned arrived = 0;

    (void)state;
    add_numbered(queue, 0, 1);
    add_numbered(queue, 1, 1);
    for (int failures = 0; failures < 26; failures++)
        answer_one(listener, 2, 503);
    for (int i = 0; i < 2; i++)
        arrived |= 1U << accept_one(listener);
    assert_int_equal(arrived, 3);
    push_queue_close(queue);
    close(listener);
}

static void a_full_queue_drops_its_oldest(void **state)
{
    const size_t size = 10000, most = 4 * size + size / 2;
    struct push_queue *queue;
    int listener = open_queue((struct push_queue_limits){most, NS_PER_S}, &queue);

    (void)state;
    for (int i = 0; i < 10; i++) {
        add_numbered(queue, i, size);
        assert_in_range(push_queue_stats(queue).waiting_bytes, size, most);
        /* The first is on its way before the rest come. */
        assert_int_equal(poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 60000), 1);
    }
    assert_int_equal(push_queue_stats(queue).by_outcome[PUSH_DROPPED], 6);
    assert_int_equal(accept_one(listener), 0);
    for (int i = 7; i < 10; i++)
        assert_int_equal(accept_one(listener), i);
    push_queue_close(queue);
    close(listener);
}

/* Each stack has a name of its own, and the later ones are longer. */
static void add_named_stack(struct catalog *catalog, struct pprof_builder *builder, uint32_t id)
{
    char *name = text_format("<%u>%0*d", id, (int)(id * id / 20), 0);
    uint32_t location = catalog_add_location(catalog, (struct frame){id, 0, FRAME_JIT}, true);

    catalog_add_line(catalog, (struct source_line){.function = catalog_add_name(catalog, name)});
    catalog_add_stack(catalog, id,
                      (struct stack){.process = 1,
                                     .depth = 1,
                                     .locations = memory_copy(&location, sizeof(location))});
    *(struct pprof_sample *)table_put(&builder->samples, id) =
        (struct pprof_sample){.stack = id, .values = {1, 1}};
    free(name);
}

static void parts_keep_to_both_limits_and_hold_each_stack_once(void **state)
{
    enum {
        STACKS = 200
    };
    const struct part_limits limits = {.samples = 20, .bytes = 6000};
    struct pprof_builder builder = pprof_builder_new(VIEW_CPU);
    unsigned found[STACKS + 1] = {0};
    struct catalog catalog;
    struct aggregator aggregator;

    (void)state;
    catalog_init(&catalog);
    catalog_put_process(&catalog, &(struct process_definition){.id = 1, .pid = 7});
    aggregator_init(&aggregator, &catalog, WHOLE_RUN);
    for (uint32_t id = 1; id <= STACKS; id++)
        add_named_stack(&catalog, &builder, id);

    struct pprof_parts parts = pprof_builder_encode_parts(&builder, &aggregator, 0, limits);
    array_each (part, &parts.list) {
        size_t samples = 0;

        for (uint32_t id = 1; id <= STACKS; id++) {
            char *name = text_format("<%u>", id);
            bool is_here = memmem(part->list.items, part->list.count, name, strlen(name));

            found[id] += is_here;
            samples += is_here;
            free(name);
        }
        assert_in_range(samples, 1, limits.samples);
        assert_in_range(part->list.count, 1, limits.bytes);
        array_free(&part->list);
    }
    for (uint32_t id = 1; id <= STACKS; id++)
        assert_int_equal(found[id], 1);
    array_free(&parts.list);
    pprof_builder_clear(&builder);
    aggregator_free(&aggregator);
    catalog_free(&catalog);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_loopback_goes_without_a_token),
        cmocka_unit_test(bad_addresses_are_wrong_usage),
        cmocka_unit_test(a_taken_port_is_explained),
        cmocka_unit_test(names_that_others_control_are_not_loopback),
        cmocka_unit_test(secrets_match_as_strcmp_says),
        cmocka_unit_test(accepted_addresses_read_back_the_same),
        cmocka_unit_test(a_secret_is_one_line_however_it_was_saved),
        cmocka_unit_test(urls_lead_to_ingest),
        cmocka_unit_test(bad_push_options_are_wrong_usage),
        cmocka_unit_test(one_profile_never_holds_up_the_rest),
        cmocka_unit_test(an_outage_loses_nothing_however_often_each_has_failed),
        cmocka_unit_test(parts_keep_to_both_limits_and_hold_each_stack_once),
        cmocka_unit_test(a_full_queue_drops_its_oldest),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
