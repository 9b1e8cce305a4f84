"""Real Horovod builds: which mode each gets, training in it, and --check-build."""

import json

import pytest

from cluster import CHECKOUT
from cluster.jobs import brief
from modes import REFUSED, UNEVEN, assert_trained

EXAMPLE = CHECKOUT / "examples/train_horovod.py"
BOTH = ["qs2", "qs3"]


@pytest.fixture(scope="module")
def cluster(make_module_cluster):
    cluster = make_module_cluster("qs2", "qs3")
    cluster["qs3"].rename_interface("eth0", "ens5")
    return cluster


def environment(peers, mpirun):
    """With that peer's mpirun first on PATH, or else the system's Open MPI 4."""
    return peers[mpirun].env if mpirun else {}


def plan(cluster, *arguments, **options):
    """The exit status, the findings and the mode of a job that is not started."""
    report = cluster.shared / "report.json"
    result = cluster.gpurun("--dry-run", "--json", report, *UNEVEN, *arguments, **options)
    findings = brief(json.loads(report.read_text())["findings"])
    findings = [each for each in findings if each != ("note", "net.interface", ["qs3"])]
    announced = [line for line in result.stderr.splitlines() if line.startswith("gpurun: 3 ranks")]
    return result.returncode, findings, announced[0].split(", with ")[1] if announced else None


WRONG_BUILD = (REFUSED, [("error", "mpi.program", BOTH)], None)
FALLS_BACK = (0, [("note", "mpi.gloo", [])], "Gloo")


@pytest.mark.parametrize(
    "horovod, mpirun, options, expected",
    [
        ("horovod_openmpi", None, [], (0, [], "Open MPI 4")),
        ("horovod_openmpi", None, ["--no-mpi"], (0, [], "Gloo")),
        ("horovod_openmpi", "mpich", [], FALLS_BACK),
        ("horovod_openmpi", "mpich", ["--mpi"], WRONG_BUILD),
        ("horovod_gloo", None, [], (0, [], "Gloo")),
        ("horovod_gloo", None, ["--mpi"], WRONG_BUILD),
        ("horovod_mpich", "mpich", [], (0, [], "MPICH")),
        ("horovod_mpich", None, [], WRONG_BUILD),
        ("horovod_mpich", "mpich", ["--gloo"], WRONG_BUILD),
        ("horovod_mpich", "mpich", ["--no-mpi"], WRONG_BUILD),
    ],
)
def test_the_mode_suits_the_build(cluster, peers, horovod, mpirun, options, expected):
    command = [*options, peers[horovod].python, EXAMPLE]
    assert plan(cluster, *command, env=environment(peers, mpirun)) == expected


def test_hosts_without_mpi_get_gloo_if_horovod_has_it(without_mpi, peers):
    assert plan(without_mpi, peers.horovod_openmpi.python, EXAMPLE) == FALLS_BACK
    missing = (REFUSED, [("error", "mpi.missing", ["qs2"])], None)
    assert plan(without_mpi, peers.horovod_mpich.python, EXAMPLE) == missing


def test_the_build_is_found_however_python_is_started(cluster, peers):
    python = peers.horovod_gloo.python
    source = "#!/usr/bin/env python\nimport horovod.torch\n"
    script = cluster.launcher.write(cluster.shared / "train.py", source, mode=0o755)
    for command in (
        [script],
        ["python", "-u", "-m", "train"],
        ["env", "A=1", "nice", python, "-c", "import os, horovod.torch"],
    ):
        outcome = plan(cluster, *command, env=peers.horovod_gloo.env, cwd=cluster.shared)
        assert outcome == (0, [], "Gloo"), command


def test_hosts_with_differing_builds(make_cluster, peers):
    cluster = make_cluster("qs2", "qs3")

    def plan_with(*builds):
        for host, build in zip(cluster.hosts, builds):
            host.run(["ln", "-sfn", peers[build].prefix, "/root/env"])
        return plan(cluster, "/root/env/bin/python", EXAMPLE)

    assert plan_with("horovod_openmpi", "horovod_gloo") == FALLS_BACK
    refusal = (REFUSED, [("error", "mpi.program", ["qs3"])], None)
    assert plan_with("horovod_openmpi", "horovod_mpich") == refusal


@pytest.mark.slow
@pytest.mark.parametrize(
    "horovod, options, controller",
    [
        pytest.param("horovod_openmpi", [], "MPI", marks=pytest.mark.everyday),
        ("horovod_openmpi", ["--gloo"], "Gloo"),
        ("horovod_mpich", [], "MPI"),
    ],
)
def test_the_example_trains(cluster, peers, horovod, options, controller):
    result = cluster.gpurun(*UNEVEN, *options, "python", EXAMPLE, env=peers[horovod].env)
    assert_trained(result, controller)
    assert cluster.leftovers() == []


@pytest.mark.slow
def test_the_example_trains_under_open_mpi_5(cluster, peers):
    """Open MPI 5's library takes the place of the Open MPI 4 that this Horovod was built with."""
    env = {**peers.openmpi5.env, "LD_PRELOAD": peers.openmpi5.prefix / "lib/libmpi.so.40"}
    result = cluster.gpurun(*UNEVEN, peers.horovod_openmpi.python, EXAMPLE, env=env)
    assert_trained(result, "MPI")
    assert "with Open MPI 5\n" in result.stderr


@pytest.mark.slow
def test_the_example_trains_on_hosts_without_mpi(without_mpi, peers):
    result = without_mpi.gpurun(*UNEVEN, "python", EXAMPLE, env=peers.horovod_gloo.env)
    assert_trained(result, "Gloo")


def behind_a_script(peer):
    return ["sh", "-c", f"exec {peer.python} {EXAMPLE}"]


@pytest.mark.slow
def test_a_hidden_horovod_without_mpi_is_one_job_under_mpirun(cluster, peers):
    result = cluster.gpurun(*UNEVEN, *behind_a_script(peers.horovod_gloo))
    assert_trained(result, "Gloo")
    assert "with Open MPI 4\n" in result.stderr


@pytest.mark.slow
def test_gloo_chosen_by_a_variable_is_one_job_under_mpirun(cluster, peers):
    chosen = {"HOROVOD_CONTROLLER": "gloo", "HOROVOD_CPU_OPERATIONS": "gloo"}
    result = cluster.gpurun(*UNEVEN, peers.horovod_openmpi.python, EXAMPLE, env=chosen)
    assert_trained(result, "Gloo")


@pytest.mark.slow
@pytest.mark.parametrize(
    "options, fix", [([], "put that MPI's mpirun first on PATH"), (["--gloo"], "without Gloo")]
)
def test_a_hidden_horovod_for_another_mpi_fails(cluster, peers, options, fix):
    result = cluster.gpurun("-H", "qs2:1,qs3:1", *options, *behind_a_script(peers.horovod_mpich))
    assert result.returncode != 0
    assert "loss" not in result.stdout
    assert fix in result.stderr


# --check-build, on stand-in packages. test_horovodrun.py compares it with horovodrun's own.

REPORT = """\
Horovod v{}:

Available Frameworks:
    [ ] TensorFlow
    [{}] PyTorch
    [ ] MXNet

Available Controllers:
    [{}] MPI
    [ ] Gloo

Available Tensor Operations:
    [{}] NCCL
    [ ] DDL
    [ ] CCL
    [{}] MPI
    [ ] Gloo
"""
WORKING = "print('noise', end='')\nmpi_built = nccl_built = lambda: True\n"
PACKAGES = {"PYTHONPATH": "/var/lib/packages"}


def report_of(version, mark="X"):
    return REPORT.format(version, *[mark] * 4)


def install(machine, version, torch=WORKING):
    """Its TensorFlow module crashes, as one built against another TensorFlow can."""
    folder = f"{PACKAGES['PYTHONPATH']}/horovod"
    machine.write(f"{folder}/__init__.py", f"__version__ = '{version}'\n")
    machine.write(f"{folder}/tensorflow.py", "import os\nos.kill(os.getpid(), 9)\n")
    machine.write(f"{folder}/torch.py", torch)


@pytest.fixture(scope="module")
def mixed(make_module_cluster):
    cluster = make_module_cluster("qs2", "qs3", "qs4", "bare", "broken", "stuck")
    for name, version in {"qs2": "0.28.1", "qs3": "0.28.1", "qs4": "0.21.0"}.items():
        install(cluster[name], version)
    install(cluster["broken"], "0.28.1", "raise ImportError('libmpi.so.40: not there')\n")
    install(cluster["stuck"], "0.28.1", "import signal\nsignal.pause()\n")
    return cluster


def test_check_build_folds_hosts_that_agree(mixed):
    result = mixed.gpurun("--check-build", "-H", "qs[2-3]", env=PACKAGES, check=True)
    assert (result.stdout, result.stderr) == (report_of("0.28.1"), "")


def test_check_build_asks_every_host_and_names_those_that_differ(mixed):
    result = mixed.gpurun("-cb", "-np", "1", "-H", "qs[2-4]", env=PACKAGES, check=True)
    assert result.stdout == f"On qs[2-3]:\n{report_of('0.28.1')}\nOn qs4:\n{report_of('0.21.0')}"


def test_check_build_has_a_finding_for_a_missing_or_broken_horovod(mixed):
    result = mixed.gpurun("-cb", "--json", "-", "-H", "qs2,bare,broken", env=PACKAGES)
    missing, broken = json.loads(result.stdout)["findings"]
    assert result.returncode == 1
    assert brief([missing]) == [("error", "horovod.missing", ["bare"])]
    assert brief([broken]) == [("error", "horovod.broken", ["broken"])]
    assert "torch: ImportError: libmpi.so.40: not there" in broken["message"]
    assert (
        f"On qs2:\n{report_of('0.28.1')}\nOn broken:\n{report_of('0.28.1', ' ')}" in result.stderr
    )


def test_check_build_does_not_wait_for_ever(mixed):
    result = mixed.gpurun("-cb", "--json", "-", "--start-timeout", "3", "-H", "stuck", env=PACKAGES)
    assert brief(json.loads(result.stdout)["findings"]) == [("error", "host.stuck", ["stuck"])]
    assert mixed.leftovers() == []


def test_check_build_uses_the_command_s_python(mixed):
    script = f'#!/bin/sh\nPYTHONPATH={PACKAGES["PYTHONPATH"]} exec python3 "$@"\n'
    python = mixed["qs4"].write("/root/env/python3.9", script, mode=0o755)
    result = mixed.gpurun("-cb", "-H", "qs4", python, "train.py", check=True)
    assert result.stdout == report_of("0.21.0")


def test_check_build_looks_inside_the_container(make_cluster):
    cluster = make_cluster("qs2", docker=True)
    (container,) = cluster.start_containers("horovod_1", env=PACKAGES)
    install(container, "0.19.5")
    install(cluster["qs2"], "0.28.1")
    result = cluster.gpurun("-cb", "-H", "qs2", "--container", "horovod_1", check=True)
    assert result.stdout == report_of("0.19.5")
