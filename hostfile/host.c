#include "hostfile/host.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <string.h>

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-"

Host *host_new(const char *name)
{
    static HostId last_id;
    Host *host = g_new0(Host, 1);
    host->id = ++last_id;
    host->name = g_strdup(name);
    return host;
}

void host_free(Host *host)
{
    if (!host)
        return;
    g_free(host->name);
    g_free(host->user);
    g_free(host->key);
    g_free(host->interface);
    g_free(host->container);
    g_free(host->image);
    g_free(host->gpus);
    g_free(host);
}

GPtrArray *host_array_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)host_free);
}

bool host_is_ipv6(const char *name)
{
    const char *zone = strchrnul(name, '%');
    if (*zone && !text_is_made_of(zone + 1, NAME_CHARACTERS))
        return false;
    g_autofree char *address = g_strndup(name, zone - name);
    struct in6_addr unused;
    return inet_pton(AF_INET6, address, &unused) == 1;
}

bool host_check_name(const char *name, GError **error)
{
    struct in_addr unused;
    if (!*name)
        return input_error(error, "the host name is missing");
    if (*name == '-')
        return input_error_about(error, name, "is not a host name: it starts with '-'");
    if (strlen(name) > HOST_MAX_NAME_LENGTH)
        return input_error_about(error, name, "is too long for a host name; the limit is %d",
                                 HOST_MAX_NAME_LENGTH);
    if (strchr(name, ':'))
        return host_is_ipv6(name) ||
               input_error_about(error, name, "is neither NAME:SLOTS nor an IPv6 address");
    if (!text_is_made_of(name, NAME_CHARACTERS))
        return input_error_about(error, name,
                                 "is not a host name: use only A-Z, a-z, 0-9, '.', '-' and '_'");
    if (text_is_made_of(name, G_CSET_DIGITS ".") && inet_pton(AF_INET, name, &unused) != 1)
        return input_error_about(error, name, "is neither a host name nor an IPv4 address");
    return true;
}

bool host_check_user(const char *user, GError **error)
{
    /* Directory accounts look like DOMAIN\name or name@realm. */
    if (*user == '-' || strlen(user) > HOST_MAX_NAME_LENGTH ||
        !text_is_made_of(user, NAME_CHARACTERS "@\\+$"))
        return input_error_about(error, user, "is not a user name");
    return true;
}

static guint hash_name(gconstpointer name)
{
    guint hash = 0;
    for (const char *c = name; *c; c++)
        hash = hash * 131 + (guchar)g_ascii_tolower(*c);
    return hash;
}

static gboolean names_are_equal(gconstpointer a, gconstpointer b)
{
    return g_ascii_strcasecmp(a, b) == 0;
}

GHashTable *host_table_new(GDestroyNotify free_value)
{
    return g_hash_table_new_full(hash_name, names_are_equal, NULL, free_value);
}
