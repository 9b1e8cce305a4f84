/* gpurun hosts */
#include "launcher/commands/commands.h"
#include "launcher/output/console.h"

int command_hosts(const Settings *settings)
{
    for (unsigned i = 0; i < settings->hosts->len; i++) {
        const Host *host = settings->hosts->pdata[i];
        if (!host->slots)
            console_print(sink_stdout(), "%s\n", host->name);
        else
            console_print(sink_stdout(), host_is_ipv6(host->name) ? "[%s]:%u\n" : "%s:%u\n",
                          host->name, host->slots);
    }
    return 0;
}
