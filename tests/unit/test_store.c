#include "hostfile/placement.h"
#include "mpi-glue/http.h"
#include "mpi-glue/store.h"
#include "tests/unit/harness.h"

#include <string.h>

static Store *store_for_three_ranks(void)
{
    g_autoptr(GArray) placements = placement_fill((unsigned[]){1, 2}, 2, 3);
    return store_new(placements, (const char *[]){"qs2", "qs3"});
}

static const char *send_text(Store *store, const char *text)
{
    GString *reply = store_answer(store, text, strlen(text));
    return reply ? test_keep(g_string_free(reply, FALSE)) : NULL;
}

static const char *ask(Store *store, const char *line, const char *body)
{
    g_autofree char *text =
        g_strdup_printf("%s HTTP/1.1\r\ncontent-length: %zu\r\n\r\n%s", line, strlen(body), body);
    return send_text(store, text);
}

static void values_come_back_byte_for_byte(void)
{
    Store *store = store_for_three_ranks();
    const char put[] = "PUT /global/0 HTTP/1.1\r\nContent-Length: 5\r\n\r\n\0\r\n\xff!";
    const char get[] = "GET /global/0 HTTP/1.1\r\n\r\n";
    ASSERT_CONTAINS(send_text(store, get), " 404 ");
    for (size_t length = 0; length < sizeof put - 1; length++)
        CU_ASSERT_PTR_NULL(store_answer(store, put, length));
    g_autoptr(GString) stored = store_answer(store, put, sizeof put - 1);
    ASSERT_CONTAINS(stored->str, " 200 ");
    g_autoptr(GString) reply = store_answer(store, get, sizeof get - 1);
    ASSERT_CONTAINS(reply->str, "Content-Length: 5\r\n");
    CU_ASSERT(memcmp(reply->str + reply->len - 5, "\0\r\n\xff!", 5) == 0);
    store_free(store);
}

static void a_planned_scope_empties_when_every_member_is_done(void)
{
    Store *store = store_for_three_ranks();
    for (int round = 0; round < 2; round++) {
        ask(store, "PUT /local_qs3/0", "address");
        ask(store, "DELETE /local_qs3/0", "");
        ask(store, "DELETE /local_qs3/0", "");
        ASSERT_CONTAINS(ask(store, "GET /local_qs3/0", ""), "address");
        ask(store, "DELETE /local_qs3/1", "");
        ASSERT_CONTAINS(ask(store, "GET /local_qs3/0", ""), " 404 ");
    }
    store_free(store);
}

static void another_scope_loses_one_key_at_a_time(void)
{
    Store *store = store_for_three_ranks();
    ask(store, "PUT /set/0", "zero");
    ask(store, "PUT /set/1", "one");
    ask(store, "DELETE /set/0", "");
    ASSERT_CONTAINS(ask(store, "GET /set/0", ""), " 404 ");
    ASSERT_CONTAINS(ask(store, "GET /set/1", ""), "one");
    store_free(store);
}

static void bad_requests_are_refused(void)
{
    Store *store = store_for_three_ranks();
    ASSERT_CONTAINS(send_text(store, "\r\n\r\n"), " 400 ");
    ASSERT_CONTAINS(send_text(store, "hello\r\n\r\n"), " 400 ");
    ASSERT_CONTAINS(ask(store, "GET /global", ""), " 400 ");
    ASSERT_CONTAINS(ask(store, "POST /a/b", ""), " 405 ");
    ASSERT_CONTAINS(send_text(store, "PUT /a/b HTTP/1.1\r\nContent-Length: -1\r\n\r\n"), " 400 ");
    ASSERT_CONTAINS(send_text(store, "PUT /a/b HTTP/1.1\r\nContent-Length: 9999999\r\n\r\n"),
                    " 413 ");
    ASSERT_CONTAINS(send_text(store, test_keep(g_strnfill(HTTP_MAX_HEAD, 'a'))), " 413 ");
    store_free(store);
}

static void the_total_size_is_bounded(void)
{
    Store *store = store_for_three_ranks();
    const char *body = test_keep(g_strnfill(HTTP_MAX_BODY, 'a'));
    for (int key = 0; key < 16; key++)
        ASSERT_CONTAINS(ask(store, test_keep(g_strdup_printf("PUT /a/%d", key)), body), " 200 ");
    ASSERT_CONTAINS(ask(store, "PUT /a/more", body), " 507 ");
    ASSERT_CONTAINS(ask(store, "PUT /a/0", body), " 200 ");
    ask(store, "DELETE /a/0", "");
    ASSERT_CONTAINS(ask(store, "PUT /a/more", body), " 200 ");
    store_free(store);
}

TESTS(TEST(values_come_back_byte_for_byte), TEST(a_planned_scope_empties_when_every_member_is_done),
      TEST(another_scope_loses_one_key_at_a_time), TEST(bad_requests_are_refused),
      TEST(the_total_size_is_bounded));
