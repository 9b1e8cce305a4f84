#include "launcher/node/wire.h"
#include "tests/unit/harness.h"

#include <string.h>

typedef struct {
    Wire wire;
    unsigned long sent, received;
} End;

static void carry(End *from, End *to, size_t most)
{
    size_t length = MIN(most, from->wire.outgoing.length - from->wire.written);
    if (length == 0)
        return;
    buffer_append(&to->wire.incoming, from->wire.outgoing.bytes + from->wire.written, length);
    from->wire.written += length;
    Frame frame;
    WireResult result;
    while ((result = wire_receive(&to->wire, &frame)) == WIRE_RECEIVED)
        ASSERT_NUMBER(frame_number(&frame), to->received++);
    ASSERT_NUMBER(result, WIRE_INCOMPLETE);
}

static void frames_arrive_once_and_in_order_across_broken_connections(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    /* Close to where the sequence numbers wrap around. */
    const uint32_t start = UINT32_MAX - 500;
    End ends[2];
    ends[0] = ends[1] = (End){{.last_sent = start, .last_received = start, .acknowledged = start}};
    for (int step = 0; step < 20000; step++) {
        int side = g_rand_boolean(random), action = g_rand_int_range(random, 0, 100);
        if (action < 30) {
            wire_send_number(&ends[side].wire, WIRE_DATA, 1, ends[side].sent++);
        } else if (action < 98) {
            carry(&ends[side], &ends[!side], (size_t)g_rand_int_range(random, 1, 90));
        } else {
            wire_rewind(&ends[0].wire);
            wire_rewind(&ends[1].wire);
        }
    }
    for (int side = 0; side < 2; side++) {
        carry(&ends[side], &ends[!side], SIZE_MAX);
        ASSERT_NUMBER(ends[!side].received, ends[side].sent);
    }
    wire_send_number(&ends[1].wire, WIRE_DATA, 1, ends[1].sent);
    carry(&ends[1], &ends[0], SIZE_MAX);
    ASSERT_NUMBER(ends[0].wire.outgoing.length, 0);
    wire_clear(&ends[0].wire);
    wire_clear(&ends[1].wire);
}

static void text_is_no_frame(void)
{
    Wire wire = {0};
    const char *banner = "Welcome to Ubuntu 22.04 LTS\n";
    buffer_append(&wire.incoming, banner, strlen(banner));
    ASSERT_NUMBER(wire_receive(&wire, &(Frame){0}), WIRE_MALFORMED);
    wire_clear(&wire);
}

static void a_field_without_its_end_is_empty(void)
{
    Frame frame = {.payload = "ab\0cd", .length = 5};
    ASSERT_TEXT(frame_field(&frame), "ab");
    ASSERT_TEXT(frame_field(&frame), "");
    ASSERT_NUMBER(frame_number(&frame), 0);
}

TESTS(TEST(frames_arrive_once_and_in_order_across_broken_connections), TEST(text_is_no_frame),
      TEST(a_field_without_its_end_is_empty));
