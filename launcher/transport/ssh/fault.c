#include "launcher/transport/ssh/fault.h"

#include "base/argv.h"
#include "base/printable.h"

#include <string.h>

typedef struct {
    const Fault *fault;
    const LoginRequest *request;
    const SshConfig *config;
    const Keyring *keyring;
} Case;

bool fault_set(Fault *fault, FaultKind kind, const char *detail)
{
    fault_clear(fault);
    *fault = (Fault){kind, g_strdup(detail)};
    return false;
}

void fault_clear(Fault *fault)
{
    g_free(fault->detail);
    g_free(fault->known_name);
    *fault = (Fault){FAULT_NONE};
}

bool fault_is_denial(const Fault *fault)
{
    switch (fault->kind) {
    case FAULT_NAME:
    case FAULT_REFUSED:
    case FAULT_UNREACHABLE:
    case FAULT_TIMEOUT:
    case FAULT_STALLED:
    case FAULT_PROXY:
    case FAULT_HANDSHAKE:
    case FAULT_OTHER:
        return false;
    default:
        return true;
    }
}

static char *shell_word(const char *text)
{
    const char *plain = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "@%_+=:,./-" FINDING_HOST;
    return *text && !text[strspn(text, plain)] ? g_strdup(text) : g_shell_quote(text);
}

static void append_word(GString *command, const char *word)
{
    g_autofree char *quoted = shell_word(word);
    g_string_append_printf(command, " %s", quoted);
}

/* The words that lead ssh or ssh-copy-id to the same account, each after a space. */
static char *destination(const Case *c, const char *key)
{
    GString *words = g_string_new(NULL);
    if (key) {
        g_string_append(words, " -i");
        append_word(words, key);
    }
    if (c->request->port)
        g_string_append_printf(words, " -p %u", c->request->port);
    g_autofree char *account = g_strconcat(c->config->user, "@" FINDING_HOST, NULL);
    append_word(words, account);
    return g_string_free(words, FALSE);
}

static char *ssh_by_hand(const Case *c, const char *options)
{
    GString *command = g_string_new(c->request->ssh_command ? "" : "ssh");
    for (char **word = c->request->ssh_command; word && *word; word++)
        append_word(command, *word);
    g_autofree char *where = destination(c, c->request->key);
    g_string_append_printf(command, "%s%s true", options, where);
    return g_strchug(g_string_free(command, FALSE));
}

char *fault_ssh_by_hand(const LoginRequest *request, const SshConfig *config)
{
    return ssh_by_hand(&(Case){.request = request, .config = config}, "");
}

static Finding *advise_ssh(Finding *finding, const Case *c, const char *lead, const char *options)
{
    g_autofree char *command = ssh_by_hand(c, options);
    finding_advise(finding, "%s: %s", lead, command);
    return finding;
}

static bool is_name_character(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '-';
}

/* The host's name gives way to its placeholder, so that equal complaints merge. */
static char *without_name(const char *text, const char *name)
{
    GString *out = g_string_new(NULL);
    size_t length = strlen(name);
    for (const char *c = text; *c;) {
        bool is_name = length > 0 && g_ascii_strncasecmp(c, name, length) == 0 &&
                       (c == text || !is_name_character(c[-1])) && !is_name_character(c[length]);
        g_string_append_c(out, is_name ? FINDING_HOST[0] : *c);
        c += is_name ? length : 1;
    }
    return g_string_free(out, FALSE);
}

static Finding *with_detail(Finding *finding, const Case *c)
{
    if (c->fault->detail) {
        g_autofree char *lines = printable_tail(c->fault->detail, 4);
        g_autofree char *general = without_name(lines, c->request->host);
        finding_explain(finding, "%s", general);
    }
    return finding;
}

#define ERROR(c, check, ...) finding_new(SEVERITY_ERROR, check, (c)->request->host, __VA_ARGS__)

static Finding *bad_config(const Case *c)
{
    Finding *finding = ERROR(c, "ssh.config", "cannot be looked up in your ssh config");
    return advise_ssh(with_detail(finding, c), c, "mend the config until this works", " -G");
}

static Finding *bad_key_file(const Case *c)
{
    Finding *finding = ERROR(c, "ssh.key-file", "cannot be tried with the key %s", c->request->key);
    finding_advise(finding, "give -i a private key that you can read, or leave -i out");
    return with_detail(finding, c);
}

static Finding *exposed_key(const Case *c)
{
    Finding *finding =
        ERROR(c, "ssh.key-file", "cannot be tried with the key %s", c->fault->detail);
    finding_explain(finding, "ssh will not use a key that others can read.");
    g_autofree char *file = shell_word(c->fault->detail);
    finding_advise(finding, "chmod 600 %s", file);
    return finding;
}

static Finding *bad_program(const Case *c)
{
    char **command = c->request->ssh_command;
    Finding *finding = ERROR(c, "ssh.program", "cannot be reached, because %s does not start",
                             command ? command[0] : "ssh");
    finding_advise(finding, command ? "correct --ssh-command, or leave it out"
                                    : "install OpenSSH's client: apt install openssh-client");
    return with_detail(finding, c);
}

static Finding *unknown_name(const Case *c)
{
    Finding *finding = ERROR(c, "ssh.name", "has no known address");
    if (g_ascii_strcasecmp(c->config->hostname, c->request->host) != 0) {
        finding_explain(finding, "Your ssh config leads to %s, which does not resolve.",
                        c->config->hostname);
        finding_advise(finding, "correct the HostName for " FINDING_HOST " in ~/.ssh/config");
    } else if (c->config->jump) {
        finding_explain(finding, "The jump host %s does not know the name.", c->config->jump);
        finding_advise(finding,
                       "check the spelling, or give " FINDING_HOST " a HostName in ~/.ssh/config");
    } else {
        with_detail(finding, c);
        finding_advise(finding, "check the spelling, or add the name: "
                                "echo 'ADDRESS " FINDING_HOST "' | sudo tee -a /etc/hosts");
    }
    return finding;
}

static Finding *refused(const Case *c)
{
    Finding *finding =
        ERROR(c, "ssh.refused", "refused the connection to port %u", c->config->port);
    finding_explain(finding, "No sshd listens on that port, or a firewall rejects it.");
    if (c->config->port == 22)
        finding_advise(finding, "on " FINDING_HOST ", run: sudo systemctl start ssh\n"
                                "or, if sshd has another port, name it with --host-ssh-port");
    else
        finding_advise(finding,
                       "correct the port, or on " FINDING_HOST " run: /usr/sbin/sshd -p %u",
                       c->config->port);
    return finding;
}

static Finding *unreachable(const Case *c)
{
    Finding *finding = ERROR(c, "ssh.unreachable", "cannot be reached on port %u", c->config->port);
    with_detail(finding, c);
    return advise_ssh(finding, c, "see that it is on, and on a network that you reach; then try",
                      "");
}

static Finding *no_answer(const Case *c)
{
    Finding *finding = ERROR(c, "ssh.timeout", "did not answer on port %u within %g s",
                             c->config->port, c->request->timeout);
    if (c->config->jump)
        finding_explain(finding, "The way there leads through %s, which may be the silent one.",
                        c->config->jump);
    else
        with_detail(finding, c);
    return advise_ssh(finding, c,
                      "see that it is on and that no firewall drops the port, or raise "
                      "--ssh-timeout\nto see where it stops",
                      " -v");
}

static Finding *stalled(const Case *c)
{
    Finding *finding =
        ERROR(c, "ssh.timeout", "did not finish the login within %g s", c->request->timeout);
    return advise_ssh(with_detail(finding, c), c, "raise --ssh-timeout, or see where it stops",
                      " -v");
}

static Finding *bad_proxy(const Case *c)
{
    const char *jump = c->config->jump;
    Finding *finding = ERROR(c, "ssh.proxy", "cannot be reached through %s%s",
                             jump ? "the jump host " : "the ProxyCommand", jump ? jump : "");
    return advise_ssh(with_detail(finding, c), c, "make this work without a question", "");
}

static Finding *changed_host_key(const Case *c)
{
    Finding *finding = ERROR(c, "ssh.host-key", "has a different host key than before");
    const char *file = c->fault->detail ? c->fault->detail : c->config->record_in;
    const char *name = c->fault->known_name ? c->fault->known_name : c->config->hostname;
    finding_explain(finding, "A reinstall does that, and so does someone who intercepts the "
                             "connection. gpurun did not log in.");
    GString *command = g_string_new("ssh-keygen");
    if (file) {
        g_string_append(command, " -f");
        append_word(command, file);
    }
    g_autofree char *general = without_name(name, c->request->host);
    g_string_append(command, " -R");
    append_word(command, general);
    finding_advise(finding, "if you know why it changed, forget the old key: %s", command->str);
    g_string_free(command, TRUE);
    return finding;
}

static Finding *revoked_host_key(const Case *c)
{
    Finding *finding = ERROR(c, "ssh.host-key", "has a host key that is marked as revoked");
    finding_advise(finding, "ask the administrator of " FINDING_HOST " to replace its host key");
    return finding;
}

static Finding *unknown_host_key(const Case *c)
{
    Finding *finding = ERROR(c, "ssh.host-key-unknown", "has a host key that is not on record");
    if (c->config->strict)
        finding_explain(finding, "Your ssh config says StrictHostKeyChecking yes.");
    return advise_ssh(finding, c, "compare the fingerprint and accept it",
                      c->config->strict ? " -o StrictHostKeyChecking=ask" : "");
}

static Finding *locked_key(const Case *c)
{
    const Keyring *keyring = c->keyring;
    Finding *finding =
        ERROR(c, "ssh.key-locked", "cannot be logged in to while your key is locked");
    bool agent_runs = keyring->agent_keys >= 0;
    finding_explain(finding, "%s has a passphrase, and %s.", keyring->locked,
                    agent_runs ? "your agent does not hold it" : "no agent is running");
    g_autofree char *file = shell_word(keyring->locked);
    finding_advise(finding, "%sssh-add %s", agent_runs ? "" : "eval \"$(ssh-agent)\" && ", file);
    return finding;
}

static Finding *no_key(const Case *c)
{
    Finding *finding =
        ERROR(c, "ssh.no-key", "cannot be logged in to, because you have no SSH key");
    g_autofree char *where = destination(c, NULL);
    finding_advise(finding,
                   "name a key with -i, or make one: ssh-keygen -t ed25519\n"
                   "then install it: ssh-copy-id%s",
                   where);
    return finding;
}

static Finding *unusable_key(const Case *c)
{
    Finding *finding =
        ERROR(c, "ssh.key-file", "cannot be tried with the key %s", c->keyring->unusable);
    finding_explain(finding, "It cannot be read as a private key, or its hardware is missing.");
    finding_advise(finding, "give -i a private key: the file whose name does not end in .pub");
    return finding;
}

static Finding *rejected_keys(const Case *c)
{
    const Keyring *keyring = c->keyring;
    bool has_files = keyring->paths->len > 0;
    bool has_agent = keyring->agent_keys > 0 && !c->config->identities_only;
    if (keyring->locked && !keyring->agent_holds_locked)
        return locked_key(c);
    if (!has_files && !has_agent && !keyring->locked)
        return keyring->unusable ? unusable_key(c) : no_key(c);

    Finding *finding = ERROR(c, "ssh.auth", "rejected your key for the user %s", c->config->user);
    GString *tried = g_string_new(NULL);
    for (unsigned i = 0; i < keyring->paths->len; i++)
        g_string_append_printf(tried, "%s%s", i ? ", " : "", (char *)keyring->paths->pdata[i]);
    if (has_agent || keyring->locked)
        g_string_append_printf(tried, "%swhat your agent holds", has_files ? " and " : "");
    finding_explain(finding, "Tried %s.", tried->str);
    g_string_free(tried, TRUE);

    g_autofree char *where = destination(c, has_files ? keyring->paths->pdata[0] : NULL);
    finding_advise(finding, "ssh-copy-id%s\n%s", where,
                   g_str_equal(c->config->user, "root")
                       ? "root also needs `PermitRootLogin prohibit-password` in the host's "
                         "/etc/ssh/sshd_config"
                       : "or log in as another user, with --ssh-user");
    return finding;
}

static Finding *too_many_keys(const Case *c)
{
    Finding *finding =
        ERROR(c, "ssh.auth", "hung up after too many wrong keys for the user %s", c->config->user);
    g_autofree char *where = destination(c, c->request->key);
    finding_advise(finding, "name the right key with -i, or install one: ssh-copy-id%s", where);
    return finding;
}

static Finding *password_only(const Case *c)
{
    Finding *finding =
        ERROR(c, "ssh.password", "does not take keys, and gpurun asks for no password");
    g_autofree char *where = destination(c, c->request->key);
    finding_advise(finding,
                   "set `PubkeyAuthentication yes` in /etc/ssh/sshd_config on " FINDING_HOST
                   ", and reload sshd\nthen install your key: ssh-copy-id%s",
                   where);
    return finding;
}

static Finding *second_factor(const Case *c)
{
    Finding *finding = ERROR(c, "ssh.password", "asked for a password or a code besides your key");
    return advise_ssh(finding, c,
                      "put `ControlPath ~/.ssh/%C` in ~/.ssh/config, and open a connection for "
                      "gpurun to share",
                      " -M -o ControlPersist=8h");
}

static Finding *failed_at(const Case *c, const char *check, const char *predicate)
{
    return advise_ssh(with_detail(ERROR(c, check, "%s", predicate), c), c, "see why with", " -v");
}

static Finding *failed_handshake(const Case *c)
{
    Finding *finding = failed_at(c, "ssh.handshake", "answered, but the SSH handshake failed");
    if (c->fault->detail &&
        word_matches(c->fault->detail, "*exchange_identification* Socket?error*"))
        finding_explain_more(
            finding,
            "sshd hangs up like this when it is busy (MaxStartups), and for a while after\n"
            "failed logins from your address (PerSourcePenalties).");
    return finding;
}

Finding *fault_finding(const Fault *fault, const LoginRequest *request, const SshConfig *config,
                       const Keyring *keyring)
{
    const Case *c = &(Case){fault, request, config, keyring};
    switch (fault->kind) {
    case FAULT_CONFIG:
        return bad_config(c);
    case FAULT_KEY_FILE:
        return bad_key_file(c);
    case FAULT_KEY_EXPOSED:
        /* ssh takes a public key for a private one that others can read. */
        return g_strcmp0(fault->detail, keyring->unusable) == 0 ? unusable_key(c) : exposed_key(c);
    case FAULT_PROGRAM:
        return bad_program(c);
    case FAULT_NAME:
        return unknown_name(c);
    case FAULT_REFUSED:
        return refused(c);
    case FAULT_UNREACHABLE:
        return unreachable(c);
    case FAULT_TIMEOUT:
        return no_answer(c);
    case FAULT_STALLED:
        return stalled(c);
    case FAULT_PROXY:
        return bad_proxy(c);
    case FAULT_HANDSHAKE:
        return failed_handshake(c);
    case FAULT_HOST_KEY_CHANGED:
        return changed_host_key(c);
    case FAULT_HOST_KEY_REVOKED:
        return revoked_host_key(c);
    case FAULT_HOST_KEY_UNKNOWN:
        return unknown_host_key(c);
    case FAULT_KEYS_REJECTED:
        return rejected_keys(c);
    case FAULT_TOO_MANY_KEYS:
        return too_many_keys(c);
    case FAULT_PASSWORD_ONLY:
        return password_only(c);
    case FAULT_SECOND_FACTOR:
        return second_factor(c);
    case FAULT_SESSION:
        return failed_at(c, "ssh.session", "let you in, but would not run a command");
    case FAULT_NONE:
    case FAULT_OTHER:
        break;
    }
    return failed_at(c, "ssh.failed", "could not be logged in to");
}

Finding *new_host_key_finding(const char *host, const char *file, const char *problem)
{
    Finding *finding =
        problem ? finding_new(SEVERITY_WARNING, "ssh.host-key-new", host,
                              "was not known before, and the host key could not be recorded")
                : finding_new(SEVERITY_NOTE, "ssh.host-key-new", host,
                              "was not known before; gpurun added the host key to %s", file);
    finding->happens_once = !problem;
    if (!problem)
        return finding;
    finding_explain(finding, "%s: %s. A change of key would go unnoticed.", file, problem);
    finding_advise(finding, "make that file writable, or set UserKnownHostsFile in ~/.ssh/config");
    return finding;
}
