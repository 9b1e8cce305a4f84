/* The image that the ranks' containers come from. */
#include "launcher/checks/devices.h"
#include "launcher/checks/judges.h"
#include "launcher/transport/requirement.h"

static char *identity_of(const Member *member, const void *context)
{
    (void)context;
    return member->connection.image ? g_strdup(member->connection.image->identity) : NULL;
}

void judge_image_copies(const Inquiry *inquiry)
{
    g_autoptr(GPtrArray) oddities = inquiry_compare(inquiry, identity_of, NULL, TIE_TO_FIRST);
    for (unsigned i = 0; i < oddities->len; i++) {
        const Oddity *odd = oddities->pdata[i];
        const Connection *connection = &odd->member->connection;
        Finding *finding = blame(inquiry, SEVERITY_WARNING, odd->member,
                                 "has another image under the name %s than %s",
                                 connection->host->image, odd->others_have);
        finding_explain(finding, "It was made on %s, and that of %s on %s.",
                        connection->image->created, odd->exemplar->name,
                        odd->exemplar->connection.image->created);
        finding_advise(finding, "pull it again on the hosts that have the older one, or name it by "
                                "its digest");
    }
}

/* With --image, this has been judged before the container started. */
void judge_image_cuda(const Inquiry *inquiry, const Member *member)
{
    const Connection *connection = &member->connection;
    if (connection->venue != VENUE_CONTAINER || connection->image || !has_gpus(member))
        return;
    const Gpu *gpu = member->health->gpus->pdata[0];
    if (gpu_number(gpu, GPU_DRIVER) > 0)
        requirement_judge(member->facts->environment, gpu->fields[GPU_DRIVER],
                          gpu->fields[GPU_MODEL], true, member->name, inquiry->findings);
}
