/* gpurun hosts */
#include "launcher/commands/commands.h"
#include "launcher/view/console.h"

int command_hosts(const JobSpec *spec)
{
    for (unsigned i = 0; i < spec->hosts->len; i++) {
        const Host *host = spec->hosts->pdata[i];
        if (!host->slots)
            console_print(sink_stdout(), "%s\n", host->name);
        else
            console_print(sink_stdout(), host_is_ipv6(host->name) ? "[%s]:%u\n" : "%s:%u\n",
                          host->name, host->slots);
    }
    return 0;
}
