"""Getting the helper onto a host, whatever its shell and folders are like."""

import itertools
import os

import pytest

from logins import check, either_way, printed, use_quick_key_exchange

FALLBACKS = ["/tmp", "/var/tmp", "/dev/shm"]
_numbers = itertools.count()


@pytest.fixture(scope="module")
def cluster(make_module_cluster):
    return use_quick_key_exchange(make_module_cluster("qs2", "qs3", "qs4"))


class User:
    """A new account on some hosts, which has no helper there yet."""

    def __init__(self, cluster, *hosts, shell="/bin/bash"):
        self.cluster = cluster
        self.name = f"user{next(_numbers)}"
        self.hosts = [cluster[name] for name in hosts or ["qs2"]]
        self.host = self.hosts[0]
        for host in self.hosts:
            host.add_user(self.name, shell=shell)
        self.home = self.host.account(self.name).home
        self.cache = f"{self.home}/.cache/gpurun"
        self.arguments = ("-H", ",".join(h.name for h in self.hosts), "--ssh-user", self.name)

    def folder_in(self, parent):
        return f"{parent}/gpurun-{self.cluster.user_id(self.name)}"

    def write(self, name, text, **options):
        for host in self.hosts:
            host.write(f"{self.home}/{name}", text, user=self.name, **options)

    def files(self):
        """All that gpurun has put on the first host for this user."""
        folders = [self.cache, *map(self.folder_in, FALLBACKS)]
        return [f"{f}/{file.name}" for f in folders for file in self.host.path(f).glob("*")]

    def assert_job_runs(self, *options):
        result = self.cluster.gpurun(*self.arguments, *options, "echo", "it's $HOME!")
        assert printed(result) == ["it's $HOME!"] * len(self.hosts)
        return result

    def assert_helper_is_only_in(self, folder):
        assert [os.path.dirname(file) for file in self.files()] == [folder]

    def helper_error(self, *options):
        return check(self.cluster, *self.arguments, *options).error(self.host.name, "host.helper")


@pytest.fixture
def mount(cluster):
    """Mounts on a host until the test ends."""
    mounted = []

    def add(host, folder, *arguments):
        host.run(["mkdir", "-p", folder])
        host.run(["mount", *arguments, folder])
        mounted.append((host, folder))

    yield add
    assert cluster.leftovers() == []
    for host, folder in reversed(mounted):
        host.run(["umount", "--lazy", folder])


@pytest.fixture
def restrict(mount):
    def add(host, folder, option):
        mount(host, folder, "--bind", "-o", option, folder)

    return add


def test_the_helper_is_copied_once_into_a_private_folder(cluster, prefix):
    user = User(cluster)
    user.write(".bashrc", "umask 0\n")
    user.assert_job_runs()
    (helper,) = map(user.host.path, user.files())
    assert helper.read_bytes() == next(prefix.rglob("gpurun-node")).read_bytes()
    assert [path.stat().st_mode & 0o777 for path in (helper, helper.parent)] == [0o700, 0o700]
    changed = helper.parent.stat().st_mtime_ns
    assert check(cluster, *user.arguments).way_to("qs2")
    assert helper.parent.stat().st_mtime_ns == changed


@pytest.mark.parametrize(
    ("shell", "startup_file", "strictness"),
    [
        ("/usr/bin/tcsh", ".tcshrc", "set noclobber"),
        ("/usr/bin/zsh", ".zshenv", "setopt no_clobber no_unset rc_quotes"),
        ("/usr/bin/dash", ".profile", "set -Cu"),
        ("/bin/bash", ".bashrc", "set -Ceux; export SHELLOPTS"),
    ],
    ids=["tcsh", "zsh", "dash", "bash"],
)
def test_any_login_shell_will_do(cluster, shell, startup_file, strictness):
    user = User(cluster, "qs2", "qs3", shell=shell)
    user.write(startup_file, f"{strictness}\n")
    user.assert_job_runs()
    user.assert_helper_is_only_in(user.cache)


def test_bash_may_be_the_systems_sh(cluster):
    user = User(cluster)
    user.write(".bashrc", "set -Ceu; export SHELLOPTS\n")
    user.host.run(["mount", "--bind", "/bin/bash", "/bin/sh"])
    try:
        user.assert_job_runs()
    finally:
        user.host.run(["umount", "--lazy", "/bin/sh"])


def test_the_job_gets_the_logins_variables_unchanged(cluster):
    user = User(cluster)
    user.write(".bashrc", "export d=1 h=2 n=3 t=4 u=5 PATH=$PATH:/last\n")
    job = ("sh", "-c", 'echo "$d $h $n $t $u ${PATH##*:}"')
    assert printed(cluster.gpurun(*user.arguments, *job, env={"PATH": None})) == ["1 2 3 4 5 /last"]


def test_a_login_may_clear_the_path(cluster):
    user = User(cluster)
    user.write(".bashrc", "PATH=/opt/mine/bin\n")
    assert "qs2" in check(cluster, *user.arguments).reached
    user.assert_helper_is_only_in(user.cache)


@either_way
def test_what_a_login_prints_is_dropped(cluster, way):
    user = User(cluster, "qs2", "qs3")
    user.write(".bashrc", r"seq 30000; seq 30000 >&2; printf 'Welcome\0\377\033[1m with no end'")
    assert "Welcome" not in user.assert_job_runs(*way).stderr


@either_way
def test_a_login_that_prints_without_end_is_given_up(cluster, way):
    user = User(cluster)
    user.write(".bashrc", "exec yes Welcome\n")
    assert "printed over 1 MiB" in user.helper_error(*way)["message"]
    assert cluster.leftovers() == []


def test_a_login_that_waits_for_an_answer_is_given_up(cluster):
    user = User(cluster)
    user.write(".bashrc", "echo 'Update now?' >&2; read answer || exit\n")
    # The alias makes the system ssh connect, so that one wait serves both ways.
    cluster.launcher.write("/root/.ssh/config", "Host box\n  HostName qs2\n  HostKeyAlias qs2\n")
    report = check(cluster, "-H", "qs2,box", "--ssh-user", user.name, "--ssh-timeout", "3")
    for name in ("qs2", "box"):
        message = report.error(name, "host.helper")["message"]
        assert "after 3 s" in message
        assert "Update now?" in message
    assert cluster.leftovers() == []


def test_the_cache_may_be_elsewhere_and_have_spaces(cluster):
    user = User(cluster, "qs2", "qs3")
    user.write(".bashrc", "export XDG_CACHE_HOME=~/'my [cache]'\n")
    user.assert_job_runs()
    assert len(list(user.host.path(f"{user.home}/my [cache]/gpurun").iterdir())) == 1
    assert user.files() == []


@pytest.mark.parametrize("option", ["ro", "noexec"])
def test_an_unfit_home_gives_way_to_tmp(cluster, restrict, option):
    user = User(cluster)
    restrict(user.host, user.home, option)
    user.assert_job_runs()
    user.assert_helper_is_only_in(user.folder_in("/tmp"))


def test_a_job_runs_with_a_read_only_home_and_a_noexec_tmp(cluster, restrict):
    user = User(cluster, "qs2", "qs3")
    for host in user.hosts:
        restrict(host, user.home, "ro")
        host.run(["mount", "-o", "remount,noexec", "/tmp"])
    try:
        user.assert_job_runs()
    finally:
        for host in user.hosts:
            host.run(["mount", "-o", "remount,exec", "/tmp"])
    user.assert_helper_is_only_in(user.folder_in("/var/tmp"))


@either_way
def test_a_full_home_gives_way_to_tmp(cluster, mount, way):
    user = User(cluster)
    mount(user.host, f"{user.home}/.cache", "-t", "tmpfs", "-o", "size=8k", "tmpfs")
    user.assert_job_runs(*way)
    user.assert_helper_is_only_in(user.folder_in("/tmp"))


def test_with_room_nowhere_the_folders_are_named(cluster, mount):
    user = User(cluster)
    owned = f"size=8k,mode=700,uid={cluster.user_id(user.name)}"
    for folder in [user.cache, *map(user.folder_in, FALLBACKS)]:
        mount(user.host, folder, "-t", "tmpfs", "-o", owned, "tmpfs")
    finding = user.helper_error()
    assert f"none of {user.cache}, /tmp, /var/tmp and /dev/shm" in finding["message"]
    assert "No space left on device" in finding["message"]
    assert user.files() == []


def test_a_folder_that_is_not_the_users_own_is_passed_over(cluster, restrict):
    user = User(cluster)
    restrict(user.host, user.home, "ro")
    foreign, link = user.folder_in("/tmp"), user.folder_in("/var/tmp")
    user.host.run(["mkdir", "-m", "777", foreign])
    user.host.run(f"ln -s $(mktemp -d) {link}", user=user.name)
    assert check(cluster, *user.arguments).way_to("qs2")
    user.assert_helper_is_only_in(user.folder_in("/dev/shm"))


def test_hosts_that_share_a_home_copy_at_once(cluster, mount):
    user = User(cluster, "qs2", "qs3", "qs4")
    home = cluster.shared / user.name
    user.host.run(["cp", "-a", user.home, home])
    for host in user.hosts:
        mount(host, user.home, "--bind", home)
    # No host gets its copy until all of them have asked for one.
    wait_for_all = "touch ~/asked-$(hostname); until [ $(ls ~ | grep -c asked) = 3 ]; do sleep .01"
    user.write("bin/head", f'#!/bin/sh\n{wait_for_all}; done\nexec /usr/bin/head "$@"', mode=0o755)
    user.write(".bashrc", "PATH=~/bin:$PATH\n")
    user.assert_job_runs()
    assert len(list(home.glob("asked-*"))) == 3
    user.assert_helper_is_only_in(user.cache)


@pytest.mark.parametrize("damage", ["truncate -s 0", "chmod 600"])
def test_a_spoilt_copy_is_replaced(cluster, damage):
    user = User(cluster)
    check(cluster, *user.arguments)
    user.host.run(f"{damage} {user.files()[0]}")
    assert check(cluster, *user.arguments).way_to("qs2")
    user.assert_helper_is_only_in(user.cache)


def test_a_copy_that_does_not_run_is_named_in_the_fix(cluster):
    user = User(cluster)
    check(cluster, *user.arguments)
    user.host.run(f"truncate -s 1000 {user.files()[0]}")
    assert "delete ~/.cache/gpurun" in user.helper_error()["fix"]


def test_another_cpu_is_refused_and_leaves_no_file(cluster):
    user = User(cluster)
    user.write("bin/uname", "#!/bin/sh\necho vax\n", mode=0o755)
    user.write(".bashrc", "PATH=~/bin:$PATH\n")
    finding = user.helper_error()
    assert "its CPU is vax" in finding["message"]
    assert "built for" in finding["fix"]
    assert cluster.leftovers() == []
    assert user.files() == []


@either_way
@pytest.mark.parametrize(
    ("shell", "words"),
    [("/usr/sbin/nologin", "account is currently not available"), ("/bin/false", "ended")],
    ids=["nologin", "false"],
)
def test_a_shell_that_runs_nothing_is_reported(cluster, way, shell, words):
    user = User(cluster, shell=shell)
    finding = user.helper_error(*way)
    assert words in finding["message"]
    assert f"{user.name}@qs2" in finding["fix"]
    assert "login shell" in finding["fix"]


@either_way
def test_a_forced_command_must_pass_the_command_on(cluster, way):
    jailed, audited = User(cluster, "qs4"), User(cluster, "qs4")
    cluster["qs4"].restart_sshd(
        f"Match User {jailed.name}\n  ForceCommand echo Use the portal >&2\n"
        f'Match User {audited.name}\n  ForceCommand echo Logged; eval "$SSH_ORIGINAL_COMMAND"'
    )
    finding = jailed.helper_error(*way)
    assert "Use the portal" in finding["message"]
    assert "ForceCommand" in finding["fix"]
    audited.assert_job_runs(*way)
