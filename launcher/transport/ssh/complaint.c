#include "launcher/transport/ssh/complaint.h"

#include <string.h>

#define KEY_ADDED "Warning: Permanently added "
#define KEY_NOT_ADDED "Failed to add the host to the list of known hosts"
#define LOGGED_IN "Authenticated to "
/* The other end had gone before ssh wrote its first line. */
#define BANNER_UNSENT "banner exchange: Connection to "

/* The first that matches decides. */
static const struct {
    const char *words;
    FaultKind kind;
} complaints[] = {
    {"bad configuration options", FAULT_CONFIG},
    {"Bad owner or permissions on", FAULT_CONFIG},
    {"Can't open user config file", FAULT_CONFIG},
    {"REVOKED HOST KEY", FAULT_HOST_KEY_REVOKED},
    {"revoked by file", FAULT_HOST_KEY_REVOKED},
    {"HOST IDENTIFICATION HAS CHANGED", FAULT_HOST_KEY_CHANGED},
    {"has changed and you have requested strict", FAULT_HOST_KEY_CHANGED},
    {"Host key verification failed", FAULT_HOST_KEY_UNKNOWN},
    {"Too many authentication failures", FAULT_TOO_MANY_KEYS},
    {"partial success", FAULT_SECOND_FACTOR},
    {"Permission denied (", FAULT_KEYS_REJECTED},
    {"Could not resolve hostname", FAULT_NAME},
    {"Name or service not known", FAULT_NAME},
    {"failure in name resolution", FAULT_NAME},
    {"Connection refused", FAULT_REFUSED},
    {"No route to host", FAULT_UNREACHABLE},
    {"Network is unreachable", FAULT_UNREACHABLE},
    {"timed out", FAULT_TIMEOUT},
    {"Unable to negotiate", FAULT_HANDSHAKE},
    {"exchange_identification", FAULT_HANDSHAKE},
    {BANNER_UNSENT, FAULT_HANDSHAKE},
    {"request failed on channel", FAULT_SESSION},
    {"open failed", FAULT_SESSION},
};

/* NULL, or the text from `opening` to the next of the `closers`. */
static char *text_after(const char *text, const char *opening, const char *closers)
{
    const char *start = strstr(text, opening);
    if (!start)
        return NULL;
    start += strlen(opening);
    return g_strndup(start, strcspn(start, closers));
}

static void locate_old_key(const char *errors, Fault *fault)
{
    g_autofree char *offending = text_after(errors, "Offending ", "\n");
    g_autofree char *file = offending ? text_after(offending, " key in ", "\n") : NULL;
    char *line_number = file ? strrchr(file, ':') : NULL;
    if (line_number)
        *line_number = '\0';
    fault_set(fault, FAULT_HOST_KEY_CHANGED, file);
    fault->known_name = text_after(errors, "Host key for ", " \n");
}

/* The proxy's own ssh writes to the same stderr. If it ended before the host said a word, the
 * complaint is about the proxy, unless it tells of the proxy's attempt to reach the host. */
static bool proxy_failed(const char *errors, const SshConfig *config)
{
    return (config->jump || config->proxy_command) && !strstr(errors, "connect failed: ") &&
           (strstr(errors, "exchange_identification") || strstr(errors, "closed by UNKNOWN") ||
            strstr(errors, BANNER_UNSENT));
}

static char *without_lines(const char *text, const char *const *beginnings)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    GString *kept = g_string_new(NULL);
    for (char **line = lines; *line; line++) {
        bool wanted = *g_strchomp(*line);
        for (const char *const *beginning = beginnings; *beginning; beginning++)
            wanted &= !g_str_has_prefix(*line, *beginning);
        if (wanted)
            g_string_append_printf(kept, "%s\n", *line);
    }
    return g_string_free(kept, FALSE);
}

char *complaint_without_notices(const char *errors)
{
    return without_lines(errors,
                         (const char *[]){KEY_ADDED, KEY_NOT_ADDED, LOGGED_IN, "Transferred: sent ",
                                          "Bytes per second: ", NULL});
}

static FaultKind classify(const char *errors)
{
    for (size_t i = 0; i < G_N_ELEMENTS(complaints); i++) {
        if (strstr(errors, complaints[i].words))
            return complaints[i].kind;
    }
    return FAULT_OTHER;
}

bool complaint_shows_login(const char *errors, const SshConfig *config)
{
    /* A jump host's ssh may tell of its own login. */
    g_autofree char *notice = g_strconcat(LOGGED_IN, config->hostname, " (", NULL);
    const char *rest = strstr(errors, notice);
    return rest && classify(rest) != FAULT_SESSION;
}

void complaint_diagnose(const char *errors, const SshConfig *config, Fault *fault)
{
    g_autofree char *text = complaint_without_notices(errors);
    if (proxy_failed(text, config)) {
        const char *echoes[] = {"kex_exchange_identification", "Connection closed by UNKNOWN",
                                BANNER_UNSENT, NULL};
        g_autofree char *cause = without_lines(text, echoes);
        fault_set(fault, FAULT_PROXY, cause);
        return;
    }
    FaultKind kind = classify(text);
    if (kind == FAULT_HOST_KEY_CHANGED) {
        locate_old_key(text, fault);
    } else if (kind == FAULT_KEYS_REJECTED) {
        g_autofree char *methods = text_after(text, "Permission denied (", ")");
        g_autofree char *exposed = text_after(text, "Load key \"", "\"");
        if (!strstr(methods, "publickey"))
            fault_set(fault, FAULT_PASSWORD_ONLY, NULL);
        else if (exposed && strstr(text, "UNPROTECTED PRIVATE KEY FILE"))
            fault_set(fault, FAULT_KEY_EXPOSED, exposed);
        else
            fault_set(fault, FAULT_KEYS_REJECTED, NULL);
    } else if (kind == FAULT_UNREACHABLE) {
        fault_set(fault, kind,
                  strstr(text, "No route to host") ? "No route to host" : "Network is unreachable");
    } else if (kind == FAULT_NAME || kind == FAULT_TIMEOUT) {
        fault_set(fault, kind, NULL);
    } else {
        fault_set(fault, kind, *text ? text : "The connection ended without a word.");
    }
}

Finding *complaint_new_host_key(const char *errors, const char *host, const SshConfig *config)
{
    if (config->record_in && strstr(errors, KEY_NOT_ADDED))
        return new_host_key_finding(host, config->record_in, "ssh cannot write to it");
    if (config->record_in && strstr(errors, KEY_ADDED))
        return new_host_key_finding(host, config->record_in, NULL);
    return NULL;
}
