"""Open MPI 4, Open MPI 5 and MPICH, each for real."""

import json
import os
import re

import pytest

from cluster.jobs import brief, remove_mpi
from modes import (
    MODES,
    MPIS,
    NAMES,
    OPEN_MPIS,
    REFUSED,
    UNEVEN,
    UNEVEN_HOSTS,
    Mode,
    Recorder,
    admit_only,
    assert_summed,
    values,
)

FIRST_PORT, LAST_PORT = 20000, 20031
PORTS = f"{FIRST_PORT}-{LAST_PORT}"


@pytest.fixture(scope="module")
def cluster(make_module_cluster):
    return make_module_cluster("qs2", "qs3")


@pytest.fixture(params=MPIS)
def mpi(request, cluster, peers):
    return Mode.named(request.param, cluster, peers)


@pytest.fixture(params=OPEN_MPIS)
def open_mpi(request, cluster, peers):
    return Mode.named(request.param, cluster, peers)


def assert_refused(result, *findings):
    assert result.returncode == REFUSED, result.stderr
    assert brief(json.loads(result.stdout)["findings"]) == list(findings)


@pytest.mark.everyday
def test_the_mpirun_on_path_runs_uneven_slots(mpi, cluster):
    result = mpi.run("-H", "qs3:2,qs2:1", mpi.sum_program)
    assert_summed(result, ["qs3", "qs3", "qs2"])
    assert result.stderr.endswith(f"with {NAMES[mpi.name]}\n")
    assert cluster.leftovers() == []


def test_a_job_on_one_host(mpi):
    assert_summed(mpi.run("-H", "qs2:2", mpi.sum_program), ["qs2"] * 2)
    assert_summed(mpi.run("-np", "2", mpi.sum_program), ["launcher"] * 2)
    assert_summed(mpi.paste("-H", "qs2:2", mpi.sum_program), ["qs2"] * 2)


@pytest.mark.parametrize("name", MPIS)
def test_hosts_with_one_hostname_run_or_are_refused(make_cluster, peers, name):
    cluster = make_cluster("qs2", "qs3")
    mode = Mode.named(name, cluster, peers)
    for host in cluster.hosts:
        host.run(f"hostname node.{host.name}")
    assert mode.run(*UNEVEN, mode.sum_program, check=True).stdout.count("sum 3") == 3
    cluster["qs3"].run("hostname node.qs2")
    if name == "openmpi5":
        result = mode.run("--json", "-", *UNEVEN, mode.sum_program)
        assert_refused(result, ("error", "mpi.hostname", ["qs3"]))
    else:
        assert mode.run(*UNEVEN, mode.sum_program, check=True).stdout.count("sum 3") == 3


@pytest.mark.parametrize("name", MPIS)
def test_root_may_follow_another_user(make_cluster, peers, name):
    cluster = make_cluster("qs2", "qs3")
    cluster["qs2"].add_user("ml")
    mode = Mode.named(name, cluster, peers)
    assert_summed(mode.run("-H", "ml@qs2:1,qs3:2", "--workdir", "/tmp", mode.sum_program))


def test_the_fix_for_a_hostname_that_open_mpi_4_refuses_works(make_cluster, peers):
    cluster = make_cluster("qs2", "qs3")
    cluster["qs2"].run("echo gpu_1 >/proc/sys/kernel/hostname")
    mode = Mode.named("openmpi4", cluster, peers)
    warned = mode.run(*UNEVEN, "true").stderr
    assert "mpi.hostname  qs2 has the hostname gpu_1" in warned
    assert "add --mpi-args '--mca regx naive'" in warned
    result = mode.run(*UNEVEN, "--mpi-args", "--mca regx naive", mode.sum_program)
    assert_summed(result, ["gpu_1", "qs3", "qs3"])
    assert "mpi.hostname" not in result.stderr


def test_np_may_leave_slots_empty(mpi):
    assert_summed(mpi.run("-np", "3", "-H", "qs2:1,qs3:4", mpi.sum_program))


@pytest.mark.parametrize("name", MODES)
def test_output_files_have_one_layout(cluster, peers, name):
    folder = cluster.shared / f"output of {name}"
    script = "echo out $RANK; echo err $RANK >&2"
    result = Mode.named(name, cluster, peers).run(
        *UNEVEN, "--output-filename", folder, "sh", "-c", script, check=True
    )
    assert {str(file.relative_to(folder)): file.read_text() for file in folder.glob("*/*")} == {
        f"rank.{rank}/std{stream}": f"{stream} {rank}\n"
        for rank in range(3)
        for stream in ("out", "err")
    }
    assert "2]<stdout>:out 2\n" in result.stdout


# --mpi-args and --binding-args


def test_mpi_args_replace_a_default_parameter(open_mpi):
    """In horovodrun's one-dash spelling, which Open MPI 5 does not take from horovodrun."""
    options = (*UNEVEN, "--mpi-args=-mca btl self,tcp -mca pml ob1 --mca btl_base_verbose 100")
    result = open_mpi.run(*options, open_mpi.sum_program)
    assert_summed(result)
    assert set(re.findall(r"found loaded component (\w+)", result.stderr)) == {"self", "tcp"}


def test_mpi_args_may_exclude_what_the_default_includes(open_mpi):
    options = (*UNEVEN, "--mpi-args=--mca btl_tcp_if_exclude lo --mca oob_tcp_if_exclude lo")
    assert_summed(open_mpi.run(*options, open_mpi.sum_program))


def test_an_exported_parameter_replaces_a_default(open_mpi):
    ranks = open_mpi.record(*UNEVEN, env={"OMPI_MCA_btl": "self,tcp"})
    assert values(ranks, "OMPI_MCA_btl") == ["self,tcp"] * 3


def test_mpi_args_are_split_as_a_shell_would_and_beat_gpurun_s_variables(mpi):
    flag = "-genv {} {}" if mpi.name == "mpich" else "-x {}={}"
    pairs = {"WORDS": "'a  b'", "PRICE": '"\\$5"', "NCCL_SOCKET_IFNAME": "lo", "MASTER_PORT": "29"}
    text = " ".join(flag.format(*pair) for pair in pairs.items())
    for rank in mpi.record(*UNEVEN, f"--mpi-args={text}", env={"WORDS": "old"}):
        assert [rank.env[name] for name in pairs] == ["a  b", "$5", "lo", "29"]


def test_binding_args_bind(mpi):
    binding = "-bind-to hwthread" + ("" if mpi.name == "mpich" else " -map-by slot")
    ranks = mpi.record("-H", "qs2:1,qs3:1", f"--binding-args={binding}")
    assert [len(rank.cpus) for rank in ranks] == [1, 1]
    assert [rank.cpus for rank in mpi.record(*UNEVEN)] == [os.sched_getaffinity(0)] * 3


def test_a_rank_s_variables_follow_the_user_s_mapping(mpi):
    mapping = "-ppn 1" if mpi.name == "mpich" else "-map-by node"
    ranks = mpi.record("-H", "qs2:2,qs3:2", f"--mpi-args={mapping}")
    assert [rank.host for rank in ranks] == ["qs2", "qs3", "qs2", "qs3"]
    assert values(ranks, "RANK") == ["0", "1", "2", "3"]
    assert values(ranks, "LOCAL_RANK") == ["0", "0", "1", "1"]
    assert values(ranks, "GROUP_RANK") == ["0", "1", "0", "1"]


def test_mpi_args_that_would_take_over_the_launch_are_a_usage_error(mpi):
    result = mpi.run(*UNEVEN, "--mpi-args=-np 2", "true")
    assert result.returncode == 2
    assert "use gpurun's own -np" in result.stderr


def test_mpirun_s_complaint_about_an_option_is_shown(mpi, cluster):
    result = mpi.run(*UNEVEN, "--mpi-args=--no-such-option", "true")
    assert result.returncode == REFUSED
    assert "no-such-option" in result.stderr
    assert cluster.leftovers() == []


# --dry-run


@pytest.fixture(scope="module")
def ordinary(make_module_cluster):
    """A cluster set up for a plain mpirun: the first host has a key for the others."""
    cluster = make_module_cluster("gpu1.rack", "gpu2.rack", "gpu3.rack")
    cluster.give_key(cluster.hosts[0])
    for host in cluster.hosts:
        host.restart_sshd("Port 2222")
    known = "".join(f"[{host.name}]:2222 {host.host_key}\n" for host in cluster.hosts)
    for machine in (cluster.launcher, cluster.hosts[0]):
        machine.write("/root/.ssh/known_hosts", known)
    return cluster


ORDINARY = ("-p", "2222", "-H", "gpu1.rack:1,gpu2.rack:2,gpu3.rack:1")


@pytest.mark.parametrize("name", MPIS)
def test_the_pasted_command_runs_an_mpi_program(ordinary, peers, name):
    mode = Mode.named(name, ordinary, peers)
    # One command cannot give each of MPICH's ranks ports of its own.
    ports = () if name == "mpich" else ("--port-range", PORTS)
    result = mode.paste(*ORDINARY, *ports, mode.sum_program)
    assert_summed(result, ["gpu1.rack", "gpu2.rack", "gpu2.rack", "gpu3.rack"])


@pytest.mark.parametrize("name", MPIS)
def test_the_pasted_command_carries_arguments_and_variables(ordinary, peers, name):
    recorder = Recorder(ordinary)
    arguments = ["a b", "", ":", "--mca", "btl", "$(id)", "it's", "two\nlines"]
    options = ("--cycle-time-ms", "5", "--workdir", ordinary.shared, "--withhold", "KEPT")
    Mode.named(name, ordinary, peers).paste(
        *ORDINARY, *options, *recorder.command, *arguments, env={"DATA": "x y", "KEPT": "here"}
    )
    ranks = recorder.ranks()
    assert len(ranks) == 4
    for rank in ranks:
        assert (rank.arguments, rank.folder) == (arguments, str(ordinary.shared))
        assert rank.env["DATA"] == "x y"
        assert rank.env["HOROVOD_CYCLE_TIME"] == "5.0"
        assert rank.env["NCCL_SOCKET_IFNAME"] == "=eth0"
    assert values(ranks[1:], "KEPT") == [None] * 3


def test_dry_run_starts_nothing_shows_no_secret_and_says_what_is_missing(mpi, cluster):
    recorder = Recorder(cluster)
    given = ("-x", "TOKEN=hush-1", "-x", "HOROVOD_API_KEY=hush-2", "--gpus", "qs3:0,2")
    result = mpi.run("--dry-run", *UNEVEN, *given, *recorder.command, env={"OTHER": "hush-3"})
    assert (result.returncode, recorder.ranks()) == (0, [])
    assert "hush" not in result.stdout + result.stderr
    assert "export TOKEN before you paste" in result.stderr
    assert "qs3 will show every GPU" in result.stderr
    assert "cannot set RANK" in result.stderr


# --port-range


@pytest.fixture(scope="module")
def walled(make_module_cluster):
    cluster = make_module_cluster("qs2", "qs3")
    for host in cluster.hosts:
        admit_only(host, PORTS)
    return cluster


def test_the_firewall_stops_a_job_without_a_port_range(walled):
    result = walled.gpurun("--json", "-", *UNEVEN, "true")
    assert result.returncode == REFUSED
    assert "--port-range" in json.loads(result.stdout)["findings"][0]["fix"]


def listening_ports(host):
    """Those that other hosts could connect to, but for sshd's."""
    addresses = [line.split()[3] for line in host.run(["ss", "-Hltn"]).stdout.splitlines()]
    public = [each for each in addresses if not each.startswith(("127.", "[::1]"))]
    return {int(each.rpartition(":")[2]) for each in public} - {22}


@pytest.mark.parametrize("name", MPIS)
def test_a_port_range_holds_every_listener(walled, peers, name):
    mode = Mode.named(name, walled, peers)
    job = mode.start(*UNEVEN, "--port-range", PORTS, mode.mpi_job, "rounds", "100000")
    job.ready(len(UNEVEN_HOSTS))
    ports = [listening_ports(host) for host in walled.hosts]
    job.process.terminate()
    job.wait()
    for own in ports:
        assert own
        assert own <= set(range(FIRST_PORT, LAST_PORT + 1))


# Under the wrong mpirun, or none, each rank of an MPI program would run alone as rank 0.


@pytest.mark.parametrize(
    "built_for, started_by",
    [("mpich", "openmpi4"), ("openmpi5", "mpich"), ("openmpi4", "gloo"), ("mpich", "no-mpi")],
)
def test_a_program_for_another_mpi_is_refused(cluster, peers, built_for, started_by):
    program = Mode.named(built_for, cluster, peers).sum_program
    result = Mode.named(started_by, cluster, peers).run("--json", "-", *UNEVEN, "nice", program)
    assert_refused(result, ("error", "mpi.program", ["qs2", "qs3"]))


@pytest.mark.parametrize(
    "built_for, started_by",
    [
        *[("mpich", other) for other in ("openmpi4", "no-mpi")],
        *[(own, other) for own in OPEN_MPIS for other in ("mpich", "gloo")],
        ("openmpi4", "openmpi5"),
        ("openmpi5", "openmpi4"),
    ],
)
def test_behind_a_script_it_runs_as_one_job_or_fails(cluster, peers, built_for, started_by):
    program = Mode.named(built_for, cluster, peers).sum_program
    result = Mode.named(started_by, cluster, peers).run(*UNEVEN, "sh", "-c", f"exec {program}")
    if result.returncode == 0:
        assert_summed(result)
    elif {built_for, started_by} != set(OPEN_MPIS):
        assert "put that MPI's mpirun first on PATH" in result.stderr
    assert "of 1" not in result.stdout


def test_one_rank_needs_no_mpirun(cluster, peers):
    program = Mode.named("mpich", cluster, peers).sum_program
    assert_summed(cluster.gpurun("-H", "qs3:1", program), ["qs3"])


def test_an_mpi_program_on_hosts_without_mpi_is_refused(make_cluster, peers):
    cluster = make_cluster("qs2", "qs3")
    program = Mode.named("openmpi4", cluster, peers).sum_program
    remove_mpi(cluster["qs3"])
    for hosts in ("qs2:1,qs3:2", "qs3:2,qs2:1"):
        result = cluster.gpurun("--json", "-", "-H", hosts, program)
        assert_refused(result, ("error", "mpi.missing", ["qs3"]))


def test_an_unknown_mpirun_is_refused(cluster):
    folder = cluster.shared / "other-mpi"
    cluster.launcher.write(folder / "mpirun", "#!/bin/sh\necho Some MPI 1.0\n", mode=0o755)
    result = cluster.gpurun("--json", "-", *UNEVEN, "true", env={"PATH": f"{folder}:/usr/bin"})
    assert_refused(result, ("error", "mpi.version", ["qs2"]))
    assert "Some MPI 1.0" in result.stderr
