#include "launcher/transport/ssh/gate.h"

#include <glib.h>

typedef struct {
    unsigned inside;
    GCond vacancy;
} Gate;

static GMutex lock;
static GHashTable *gates;

static Gate *gate_named(const char *name)
{
    if (!gates)
        gates = g_hash_table_new(g_str_hash, g_str_equal);
    Gate *gate = g_hash_table_lookup(gates, name);
    if (!gate) {
        gate = g_new0(Gate, 1);
        g_cond_init(&gate->vacancy);
        g_hash_table_insert(gates, g_strdup(name), gate);
    }
    return gate;
}

void gate_enter(const char *name, unsigned width)
{
    g_mutex_lock(&lock);
    Gate *gate = gate_named(name);
    while (gate->inside >= MAX(width, 1))
        g_cond_wait(&gate->vacancy, &lock);
    gate->inside++;
    g_mutex_unlock(&lock);
}

void gate_leave(const char *name)
{
    g_mutex_lock(&lock);
    Gate *gate = gate_named(name);
    gate->inside--;
    g_cond_signal(&gate->vacancy);
    g_mutex_unlock(&lock);
}
