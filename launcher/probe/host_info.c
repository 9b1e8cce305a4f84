#include "launcher/probe/host_info.h"

HostInfo host_info_make(const Host *given, Facts *facts, Health *health)
{
    ProbeOutcome with_facts = health ? HOST_PROBED : HOST_HUNG;
    return (HostInfo){given->id,
                      given->name,
                      given,
                      .outcome = facts ? with_facts : HOST_NOT_PROBED,
                      .slots = facts ? facts->slots : given->slots,
                      .facts = facts,
                      .health = health};
}

static void free_host(void *data)
{
    HostInfo *host = data;
    facts_free((Facts *)host->facts);
    health_free((Health *)host->health);
    g_free(host->network.interfaces);
    g_free(host->network.address);
    g_free(host->network.subnets);
    g_clear_pointer(&host->network.packet_tests, g_array_unref);
    g_free(host);
}

GPtrArray *host_infos_new(void)
{
    return g_ptr_array_new_with_free_func(free_host);
}

void host_infos_add(GPtrArray *hosts, HostInfo host)
{
    HostInfo *copy = g_new(HostInfo, 1);
    *copy = host;
    g_ptr_array_add(hosts, copy);
}

const HostInfo *host_infos_find(const GPtrArray *hosts, HostId id)
{
    for (unsigned i = 0; i < hosts->len; i++) {
        if (((const HostInfo *)hosts->pdata[i])->id == id)
            return hosts->pdata[i];
    }
    return NULL;
}

unsigned host_infos_slots(const GPtrArray *hosts, const Host *given)
{
    const HostInfo *host = host_infos_find(hosts, given->id);
    return host ? host->slots : given->slots;
}

const char *host_info_place(const HostInfo *host)
{
    return host->facts->venue == VENUE_CONTAINER ? " in the container" : "";
}
