"""A host with another CPU type. Here that is qs3, whose logins have the 32-bit personality."""

import subprocess
from pathlib import Path

import pytest

from logins import check, either_way, printed, use_quick_key_exchange
from sites import system_image

OUR_CPU = subprocess.getoutput("uname -m")
OTHER_CPU = subprocess.getoutput("linux32 uname -m")
PLACES = ["/usr/local/bin/gpurun-node", "/root/.local/bin/gpurun-node"]


@pytest.fixture(scope="module")
def mixed(make_module_cluster):
    cluster = use_quick_key_exchange(make_module_cluster("qs2", "qs3", docker=True))
    cluster["qs3"].restart_sshd('ForceCommand exec linux32 sh -c "$SSH_ORIGINAL_COMMAND"')
    # This machine may have the package installed.
    cluster["qs3"].hide(*Path("/usr/bin").glob("gpurun-node"))
    return cluster


@pytest.fixture
def cluster(mixed):
    yield mixed
    assert mixed.leftovers() == []
    mixed["qs3"].run(["rm", "-rf", *PLACES, "/root/.cache/gpurun"])


@pytest.fixture(scope="module")
def helper(prefix):
    return (prefix / "bin/gpurun-node").read_bytes()


@pytest.fixture(scope="module")
def version(prefix):
    return subprocess.check_output([prefix / "bin/gpurun-node", "--version"], text=True).strip()


@pytest.fixture(scope="module")
def other_build(helper, version):
    """The same release, built from a changed source."""
    changed = version[:-13] + "0123456789ab)"
    return helper.replace(version.encode(), changed.encode())


def refusal(cluster):
    return check(cluster, "-H", "qs2,qs3").error("qs3", "host.helper")


@either_way
@pytest.mark.parametrize("place", PLACES)
def test_the_installed_helper_runs_the_job(cluster, helper, place, way):
    cluster["qs3"].write(place, helper, mode=0o755)
    result = cluster.gpurun("-H", "qs2:1,qs3:1", *way, "uname", "-m")
    assert sorted(printed(result)) == sorted([OUR_CPU, OTHER_CPU])
    assert not cluster["qs3"].path("/root/.cache/gpurun").exists()


def test_without_one_the_host_is_told_what_to_install(cluster, version):
    finding = refusal(cluster)
    assert f"its CPU is {OTHER_CPU}, but this gpurun is built for {OUR_CPU}" in finding["message"]
    assert f"needs its own {version}, but has none" in finding["message"]
    assert f"install gpurun {version.split()[1]} on qs3" in finding["fix"]


def test_a_copy_for_our_cpu_in_a_shared_home_is_not_run(cluster, helper):
    check(cluster, "-H", "qs2")
    (copy,) = cluster["qs2"].path("/root/.cache/gpurun").glob("gpurun-node-*")
    cluster["qs3"].write(f"/root/.cache/gpurun/{copy.name}", helper, mode=0o700)
    assert "has none" in refusal(cluster)["message"]


def test_a_helper_of_another_build_is_refused_or_passed_over(cluster, helper, version, other_build):
    cluster["qs3"].write(PLACES[0], other_build, mode=0o755)
    message = refusal(cluster)["message"]
    assert f"{version}, but {PLACES[0]} is gpurun-node" in message
    assert "(source 0123456789ab)" in message
    cluster["qs3"].write(PLACES[1], helper, mode=0o755)
    assert printed(cluster.gpurun("-H", "qs3:1", "uname", "-m")) == [OTHER_CPU]


def test_a_helper_that_cannot_run_there_is_named(cluster, helper):
    machine_field, vax = 18, b"\x4b\0"
    foreign = helper[:machine_field] + vax + helper[machine_field + len(vax) :]
    cluster["qs3"].write(PLACES[0], foreign, mode=0o755)
    assert f"{PLACES[0]} is too old or for another CPU" in refusal(cluster)["message"]


def test_bench_asks_for_the_installed_benchmark_and_runs_it(cluster, prefix, helper):
    host = cluster["qs3"]
    host.write(PLACES[0], helper, mode=0o755)
    bench = ("bench", "-H", "qs2:1,qs3:1", "--", "--cpu", "-e", "1K")
    refused = cluster.gpurun(*bench)
    assert "bench.copy  qs3 has another CPU type, and no gpurun-allreduce" in refused.stderr
    assert host.run("ls /usr/local/bin/gpurun*").stdout == f"{PLACES[0]}\n"
    host.run(["cp", prefix / "bin/gpurun-allreduce", "/usr/local/bin"])
    assert "# Out of bounds values : 0 OK" in cluster.gpurun(*bench).stdout


def test_the_fix_for_a_container_works(cluster, helper):
    host = cluster["qs3"]
    host.write(PLACES[0], helper, mode=0o755)
    # The engine starts what runs in there, so the login's personality does not reach it.
    container = host.start_container("box")
    container.write("/opt/image/bin/uname", f"#!/bin/sh\necho {OTHER_CPU}\n", mode=0o755)
    job = ("-H", "qs3:1", "--container", "box", "uname", "-m")
    refused = cluster.gpurun(*job)
    assert refused.returncode == 125
    assert "needs its own gpurun-node" in refused.stderr
    host.run(refused.stderr.partition("fix: on qs3: ")[2].splitlines()[0])
    assert printed(cluster.gpurun(*job)) == [OTHER_CPU]


def test_an_image_gets_the_host_s_helper(cluster, helper):
    host = cluster["qs3"]
    host.write(PLACES[1], helper, mode=0o755)
    uname = host.write("/root/uname", f"#!/bin/sh\necho {OTHER_CPU}\n", mode=0o755)
    options = (*system_image(cluster), f"--volume={uname}:/opt/image/bin/uname")
    assert printed(cluster.gpurun("-H", "qs3:1", *options, "uname", "-m")) == [OTHER_CPU]


def test_a_helper_of_another_build_beside_gpurun_is_refused(cluster, prefix, version, other_build):
    cluster.launcher.write("/tmp/bin/gpurun", (prefix / "bin/gpurun").read_bytes(), mode=0o755)
    cluster.launcher.write("/tmp/bin/gpurun-node", other_build, mode=0o755)
    result = cluster.launcher.run(["/tmp/bin/gpurun", "-H", "qs2:1", "true"], check=False)
    assert result.returncode == 2
    assert f"/tmp/bin/gpurun-node is not {version}" in result.stderr
