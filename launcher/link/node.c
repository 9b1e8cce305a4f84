#include "launcher/link/node.h"

typedef struct {
    Stream stream;
    Node *node; /* NULL once the stream has ended */
    uint32_t id;
    size_t window;   /* what the node may still send */
    size_t consumed; /* since the last credit */
} NodeStream;

static void flush(Node *node)
{
    Wire *wire = &node->wire;
    if (node->state == NODE_DETACHED || node->state == NODE_LOST ||
        wire->written == wire->outgoing.length)
        return;
    stream_write(node->carrier, wire->outgoing.bytes + wire->written,
                 wire->outgoing.length - wire->written);
    wire->written = wire->outgoing.length;
}

void node_tell(Node *node, WireType type, unsigned long number)
{
    wire_send_number(&node->wire, type, 0, number);
    flush(node);
}

void node_tell_about(Stream *stream, WireType type, unsigned long number)
{
    const NodeStream *self = (NodeStream *)stream;
    if (!self->node)
        return;
    wire_send_number(&self->node->wire, type, self->id, number);
    flush(self->node);
}

void node_widen(Stream *stream, size_t bytes)
{
    ((NodeStream *)stream)->window += bytes;
    node_tell_about(stream, WIRE_CREDIT, bytes);
}

static void write_stream(Stream *stream, const char *bytes, size_t length)
{
    const NodeStream *self = (NodeStream *)stream;
    stream->backlog += length;
    for (size_t done = 0; done < length; done += WIRE_CHUNK)
        wire_send(&self->node->wire, WIRE_DATA, self->id, bytes + done,
                  MIN(length - done, WIRE_CHUNK));
    flush(self->node);
}

static void credit_stream(Stream *stream, size_t length)
{
    NodeStream *self = (NodeStream *)stream;
    self->consumed += length;
    if (self->consumed >= WIRE_WINDOW / 4) {
        node_widen(stream, self->consumed);
        self->consumed = 0;
    }
}

static void unlink_stream(NodeStream *self)
{
    if (self->node)
        g_hash_table_remove(self->node->streams, GUINT_TO_POINTER(self->id));
    self->node = NULL;
}

static void close_stream(Stream *stream)
{
    node_tell_about(stream, WIRE_CLOSE, 0);
    unlink_stream((NodeStream *)stream);
}

static const StreamKind node_stream_kind = {write_stream, credit_stream, close_stream};

static void end_stream(NodeStream *self, int failure)
{
    unlink_stream(self);
    self->stream.ended = true;
    self->stream.failure = failure;
}

static NodeStream *add_stream(Node *node, uint32_t id)
{
    NodeStream *self = g_new(NodeStream, 1);
    *self = (NodeStream){.node = node, .id = id, .window = WIRE_WINDOW};
    stream_init(&self->stream, &node_stream_kind);
    g_hash_table_insert(node->streams, GUINT_TO_POINTER(id), self);
    if (node->state == NODE_LOST)
        end_stream(self, STREAM_LOST);
    return self;
}

static Stream *open_stream(Node *node, WireType type, Buffer *fields)
{
    NodeStream *self = add_stream(node, ++node->last_stream);
    wire_send(&node->wire, type, self->id, fields->bytes, fields->length);
    buffer_clear(fields);
    flush(node);
    return &self->stream;
}

Stream *node_spawn(Node *node, const Spawn *spawn)
{
    Buffer fields = {0};
    buffer_append_number(&fields, spawn->flags);
    buffer_append_field(&fields, spawn->folder ? spawn->folder : "");
    buffer_append_number(&fields, spawn->open_file_limit);
    buffer_append_number(&fields, g_strv_length(spawn->argv));
    for (char **word = spawn->argv; *word; word++)
        buffer_append_field(&fields, *word);
    for (char **variable = spawn->environment; variable && *variable; variable++)
        buffer_append_field(&fields, *variable);
    return open_stream(node, WIRE_SPAWN, &fields);
}

Stream *node_listen(Node *node, const char *address, unsigned first_port, unsigned last_port)
{
    Buffer fields = {0};
    buffer_append_field(&fields, address);
    buffer_append_number(&fields, first_port);
    buffer_append_number(&fields, last_port);
    return open_stream(node, WIRE_LISTEN, &fields);
}

Stream *node_connect(Node *node, const char *address, unsigned port)
{
    Buffer fields = {0};
    buffer_append_field(&fields, address);
    buffer_append_number(&fields, port);
    return open_stream(node, WIRE_CONNECT, &fields);
}

static void set_state(Node *node, NodeState state)
{
    node->state = state;
    g_cond_broadcast(&node->change);
    if (node->on_change)
        node->on_change(node->owner);
}

static gboolean any_stream(void *id, void *stream, void *data)
{
    (void)id, (void)stream, (void)data;
    return TRUE;
}

void node_lose(Node *node)
{
    if (node->state == NODE_LOST)
        return;
    set_state(node, NODE_LOST);
    for (NodeStream *self; (self = g_hash_table_find(node->streams, any_stream, NULL));) {
        end_stream(self, STREAM_LOST);
        stream_notify(&self->stream);
    }
}

static char **take_fields(Frame *frame, size_t most)
{
    GPtrArray *fields = g_ptr_array_new();
    while (fields->len < most && frame->length > 0)
        g_ptr_array_add(fields, g_strdup(frame_field(frame)));
    g_ptr_array_add(fields, NULL);
    return (char **)g_ptr_array_free(fields, FALSE);
}

static void read_hello(Node *node, Frame *frame)
{
    node->program = g_strdup(frame_field(frame));
    node->job_folder = g_strdup(frame_field(frame));
    node->shm_folder = g_strdup(frame_field(frame));
    node->working_folder = g_strdup(frame_field(frame));
    node->open_file_limit = frame_number(frame);
    node->arguments = take_fields(frame, frame_number(frame));
    node->environment = take_fields(frame, SIZE_MAX);
    set_state(node, NODE_READY);
}

static NodeStream *find_stream(const Node *node, uint32_t id)
{
    return g_hash_table_lookup(node->streams, GUINT_TO_POINTER(id));
}

static bool read_accepted(Node *node, Frame *frame)
{
    if (frame->stream < WIRE_FIRST_ACCEPTED || find_stream(node, frame->stream))
        return false;
    const NodeStream *listener = find_stream(node, (uint32_t)frame_number(frame));
    bool wanted = listener && listener->stream.on_accept;
    Stream *connection = &add_stream(node, frame->stream)->stream;
    connection->opened = true;
    g_strlcpy(connection->peer, frame_field(frame), sizeof connection->peer);
    if (wanted)
        listener->stream.on_accept(listener->stream.owner, connection);
    else
        stream_close(connection);
    return true;
}

static bool read_news(NodeStream *self, Frame *frame)
{
    Stream *stream = &self->stream;
    switch (frame->type) {
    case WIRE_DATA:
    case WIRE_ERRORS:
        if (frame->length > self->window)
            return false;
        self->window -= frame->length;
        g_string_append_len(frame->type == WIRE_DATA ? stream->output : stream->errors,
                            frame->payload, (gssize)frame->length);
        break;
    case WIRE_CREDIT: {
        size_t taken = frame_number(frame);
        stream->backlog -= MIN(taken, stream->backlog);
        break;
    }
    case WIRE_OPENED:
        stream->opened = true;
        stream->number = (unsigned)frame_number(frame);
        break;
    case WIRE_EXITED:
        stream->exited = true;
        stream->wait_status = (int)(frame_number(frame) & G_MAXUINT16);
        break;
    case WIRE_ENDED:
        end_stream(self, (int)(frame_number(frame) & G_MAXUINT8));
        break;
    default:
        return false;
    }
    stream_notify(stream);
    return true;
}

static bool read_frame(Node *node, Frame *frame)
{
    node->unanswered_pings = 0;
    if ((node->state == NODE_STARTING) != (frame->type == WIRE_HELLO))
        return false;
    switch (frame->type) {
    case WIRE_HELLO:
        read_hello(node, frame);
        return true;
    case WIRE_DISMISSED:
        node->was_dismissed = true;
        set_state(node, node->state);
        return true;
    case WIRE_PONG:
        g_cond_broadcast(&node->change);
        return true;
    case WIRE_ACCEPTED:
        return read_accepted(node, frame);
    default: {
        /* News of a stream that we have closed may still be on its way. */
        NodeStream *stream = find_stream(node, frame->stream);
        return !stream || read_news(stream, frame);
    }
    }
}

static void read_carrier(void *owner)
{
    Node *node = owner;
    Stream *carrier = node->carrier;
    if (node->state == NODE_LOST || node->state == NODE_DETACHED)
        return;
    buffer_append(&node->wire.incoming, carrier->output->str, carrier->output->len);
    stream_consume(carrier, carrier->output, carrier->output->len);
    Frame frame;
    for (WireResult result; node->state != NODE_LOST &&
                            (result = wire_receive(&node->wire, &frame)) != WIRE_INCOMPLETE;) {
        if (result == WIRE_MALFORMED || !read_frame(node, &frame))
            node_lose(node);
    }
    if (carrier->ended && node->may_detach && node->state == NODE_READY)
        set_state(node, NODE_DETACHED);
    else if (carrier->ended)
        node_lose(node);
}

static void use_carrier(Node *node, Stream *carrier)
{
    node->carrier = carrier;
    if (carrier->kind == &node_stream_kind)
        node_widen(carrier, NODE_CARRIER_WINDOW);
    stream_watch(carrier, read_carrier, node);
    flush(node);
    read_carrier(node);
}

Node *node_new(Stream *carrier)
{
    Node *node = g_new0(Node, 1);
    g_cond_init(&node->change);
    node->streams = g_hash_table_new(NULL, NULL);
    node->last_stream = WIRE_CALLERS;
    node->callers = &add_stream(node, WIRE_CALLERS)->stream;
    use_carrier(node, carrier);
    return node;
}

Stream *node_attach(Node *node, Stream *carrier)
{
    Stream *replaced = node->carrier;
    stream_watch(replaced, NULL, NULL);
    wire_rewind(&node->wire);
    node->state = NODE_READY;
    use_carrier(node, carrier);
    return replaced;
}

bool node_wait_ready(Node *node, Deadline deadline)
{
    while (node->state == NODE_STARTING && task_wait(&node->change, deadline))
        continue;
    return node->state == NODE_READY;
}

void node_free(Node *node)
{
    if (!node)
        return;
    node->on_change = NULL;
    node_lose(node);
    stream_close(node->callers);
    stream_close(node->carrier);
    wire_clear(&node->wire);
    g_hash_table_unref(node->streams);
    g_free(node->program);
    g_free(node->job_folder);
    g_free(node->shm_folder);
    g_free(node->working_folder);
    g_strfreev(node->arguments);
    g_strfreev(node->environment);
    g_cond_clear(&node->change);
    g_free(node);
}
