"""The checks of the job's files, libraries, MPI and frameworks."""

import shutil
import subprocess

import pytest

from cluster import CHECKOUT
from cluster.hardware import fit_gpus
from cluster.jobs import brief, check, remove_mpi
from twins import HOSTS, NAMES, fault, launch_findings

WORK = "/root/work"
SCRIPT = "import model\nprint('training')\n"
JOB = (*HOSTS, "--workdir", WORK, "--")
TRAIN = (*JOB, "python3", "train.py")


@pytest.fixture
def trio(make_cluster):
    cluster = make_cluster(*NAMES)
    for host in cluster.hosts:
        host.write(f"{WORK}/train.py", SCRIPT)
        host.write(f"{WORK}/model.py", "LAYERS = 12\n")
        host.write(f"{WORK}/data/__init__.py", "")
        host.write(f"{WORK}/data/loader.py", "BATCH = 32\n")
    return cluster


def test_the_folder_is_missing_and_is_one_finding(trio):
    with fault(trio, "error job.workdir qs3", quick=True, arguments=TRAIN):
        trio["qs3"].run(f"rm -r {WORK}")
    trio.launcher.write(f"{WORK}/train.py", SCRIPT)
    findings = check(trio, *HOSTS, "python3", "train.py", cwd=WORK)
    assert brief(findings) == [("error", "job.workdir", ["qs3"])]


def test_the_program_is_missing(trio):
    with fault(trio, "error job.program qs4", quick=True, arguments=TRAIN):
        trio["qs4"].hide(trio["qs4"].run("realpath /usr/bin/python3").stdout.strip())


def test_the_script_is_missing(trio):
    with fault(trio, "error job.script qs2", quick=True, arguments=TRAIN):
        trio["qs2"].run(f"rm {WORK}/train.py")


@pytest.mark.parametrize("command", ["python3 -m train", "nice python3 train.py"])
def test_a_script_that_may_be_elsewhere_is_missed_where_others_have_it(trio, command):
    arguments = (*JOB, *command.split())
    with fault(trio, "warning job.script qs2", quick=True, arguments=arguments):
        trio["qs2"].run(f"rm {WORK}/train.py")
    assert check(trio, *JOB, "python3", "-m", "json.tool") == []


def test_an_empty_script_is_there_and_differs(trio):
    with fault(trio, "error job.script-differs qs3", quick=True, arguments=TRAIN):
        trio["qs3"].write(f"{WORK}/train.py", "")


@pytest.mark.parametrize(
    "name, command",
    [
        ("train.py", ["python3", "-W", "ignore", "train.py"]),
        ("train.py", ["env", "A=1", "python3", "-m", "train"]),
        ("a.sh", ["bash", "a.sh"]),
        ("a", ["./a"]),
    ],
)
def test_the_script_differs(trio, name, command):
    for host in trio.hosts:
        host.write(f"{WORK}/{name}", "#!/bin/sh\n# 1\n", mode=0o755)
    arguments = (*JOB, *command)
    with fault(trio, "error job.script-differs qs2", quick=True, arguments=arguments) as found:
        trio["qs2"].write(f"{WORK}/{name}", "#!/bin/sh\n# 2\n", mode=0o755)
        trio["qs2"].run(f"touch -d yesterday {WORK}/{name}")
    assert "The copy on qs2 is older than that on qs3." in found.message


def test_the_script_was_edited_here_and_copied_nowhere(trio):
    trio.launcher.write(f"{WORK}/train.py", "print('long ago')\n")
    trio.launcher.run(f"touch -d yesterday {WORK}/train.py")
    with fault(trio, "warning job.script-differs qs2 qs3 qs4", quick=True, arguments=TRAIN):
        trio.launcher.run(f"touch -d tomorrow {WORK}/train.py")


def test_the_launching_machine_s_script_outweighs_the_most(trio):
    with fault(trio, "error job.script-differs qs2 qs3", quick=True, arguments=TRAIN):
        for machine in (trio.launcher, trio["qs4"]):
            machine.write(f"{WORK}/train.py", "print('edited')\n")
        for name in ("qs2", "qs3"):
            trio[name].run(f"touch -d yesterday {WORK}/train.py")


@pytest.mark.parametrize(
    "line, words", [("#!/bin/sh\r", "Windows line ends"), ("#!/usr/bin/env python9", "'python9'")]
)
def test_a_script_s_interpreter_cannot_run(trio, line, words):
    for host in trio.hosts:
        host.write("/usr/local/bin/train", "#!/bin/sh\n", mode=0o755)
    with fault(trio, "error job.program qs3", quick=True, arguments=(*JOB, "train")) as found:
        trio["qs3"].write("/usr/local/bin/train", f"{line}\n", mode=0o755)
    assert words in found.message


def test_an_import_in_a_string_or_a_branch_is_not_a_need(trio):
    for host in trio.hosts:
        host.write(f"{WORK}/train.py", '"""\nimport torch\n"""\nif False:\n    import horovod\n')
    assert check(trio, *TRAIN) == []


def test_source_files_differ(trio):
    trio["qs2"].write(f"{WORK}/scratch.py", "")
    trio["qs2"].write(f"{WORK}/logs/copy.py", "")
    with fault(trio, "warning job.sources qs4", quick=False, arguments=TRAIN) as found:
        trio["qs4"].write(f"{WORK}/data/loader.py", "BATCH = 64\n")
        trio["qs4"].run(f"rm {WORK}/model.py")
    assert found.message.endswith("\ndata/loader.py, model.py (missing)")


def test_a_required_path_is_missing(trio):
    path = "/root/data sets/a,b [1]"
    for host in trio.hosts:
        host.write(f"{path}/shard", "")
    arguments = ("--require-path", path, "--require-path", "data", *TRAIN)
    with fault(trio, "error job.path qs3", quick=True, arguments=arguments) as found:
        trio["qs3"].run(["rm", "-r", path])
    assert found.message == f"qs3 cannot read {path} (No such file or directory)"


def compile_c(source, output, *options):
    subprocess.run(["gcc", "-xc", "-", "-o", output, *options], input=source, text=True, check=True)


def test_a_library_does_not_load(trio, tmp_path):
    (tmp_path / "versions").write_text("MODEL_2 { global: *; };")
    (tmp_path / "older").write_text("MODEL_1 { global: *; };")
    source = "int layers(void) { return 0; }"
    for name, versions in (("libmodel.so", "versions"), ("old.so", "older")):
        script = f"-Wl,--version-script={tmp_path / versions}"
        compile_c(source, tmp_path / name, "-shared", script)
    main = "int layers(void); int main(void) { return layers(); }"
    compile_c(main, tmp_path / "train", f"-L{tmp_path}", "-lmodel", "-Wl,-rpath,$ORIGIN")
    for host in trio.hosts:
        for name in ("train", "libmodel.so"):
            shutil.copy(tmp_path / name, host.path(WORK))
        host.path("/usr/local/bin/train").symlink_to(f"{WORK}/train")
    expected = ["error job.library qs3", "error job.library qs4"]
    with fault(trio, *expected, quick=True, arguments=(*JOB, "train")) as found:
        trio["qs3"].run(f"rm {WORK}/libmodel.so")
        shutil.copy(tmp_path / "old.so", trio["qs4"].path(f"{WORK}/libmodel.so"))
    assert "libmodel.so: cannot open shared object file" in found.message
    assert "version `MODEL_2' not found" in found.message


def test_a_static_program_is_not_run_by_the_checks(trio):
    program = trio.shared / "static"
    source = f'#include <fcntl.h>\nint main(void) {{ creat("{trio.shared}/ran", 0600); }}'
    compile_c(source, program, "-static")
    assert check(trio, *HOSTS, program) == []
    assert not (trio.shared / "ran").exists()


def test_mpi_is_missing(trio):
    with fault(trio, "error mpi.missing qs3", quick=True):
        remove_mpi(trio["qs3"])


@pytest.mark.parametrize("odd", ["qs2", "qs4"])
@pytest.mark.parametrize("other, name", [("openmpi5", "Open MPI 5."), ("mpich", "MPICH 4.")])
def test_mpi_is_of_another_version(trio, peers, odd, other, name):
    for host in trio.hosts:
        host.run("mkdir /root/mpi")
    with fault(
        trio, f"error mpi.version {odd}", quick=True, env={"PATH": "/root/mpi/bin:/usr/bin"}
    ) as found:
        trio[odd].path("/root/mpi/bin").symlink_to(peers[other].prefix / "bin")
    assert found.message.startswith(f"{odd} has {name}")
    assert "have Open MPI 4.1." in found.message


def test_the_program_was_built_for_another_mpi(trio, peers):
    source, program = CHECKOUT / "tests/programs/sum.c", trio.shared / "sum"
    subprocess.run(["mpicc", "-o", program, source], check=True)
    for host in trio.hosts:
        shutil.copy(program, host.path(WORK))
    with fault(trio, "error mpi.program qs4", quick=True, arguments=(*JOB, "./sum")):
        peers.mpich.compile(source, program)
        shutil.copy(program, trio["qs4"].path(WORK))


# Small packages stand in for frameworks built with CUDA, which need a GPU to say these things.

TORCH = """\
from types import SimpleNamespace as Names
__version__ = {version!r}
version = Names(cuda={cuda!r})
cuda = Names(
    is_available=lambda: {gpus} > 0, device_count=lambda: {gpus}, nccl=Names(version=lambda: {nccl})
)
"""
TENSORFLOW = """\
from types import SimpleNamespace as Names
__version__ = {version!r}
config = Names(experimental=Names(list_physical_devices=lambda kind: [kind] * {gpus}))
sysconfig = Names(get_build_info=lambda: {{"cuda_version": {cuda!r}}})
"""
ON_GPUS = ("--skip-check", "gpu.allreduce,gpu.xid", *TRAIN)


def install(host, name="torch", version="2.4.0", cuda="12.1", gpus=2, nccl=(2, 20, 5)):
    source = {"torch": TORCH, "tensorflow": TENSORFLOW}[name]
    text = source.format(version=version, cuda=cuda, gpus=gpus, nccl=nccl)
    host.write(f"/root/packages/{name}/__init__.py", text)


PACKAGES = {"PYTHONPATH": "/root/packages", "PYTHONDONTWRITEBYTECODE": "1"}


@pytest.mark.parametrize(
    "name, change, expected, words",
    [
        ("torch", {"version": "2.1.2"}, "warning job.versions", "PyTorch 2.1.2, where"),
        ("torch", {"nccl": (2, 18, 1)}, "error job.versions", "NCCL 2.18.1, where"),
        ("torch", {"gpus": 0, "cuda": None}, "error job.gpus", "built without CUDA"),
        ("torch", {"gpus": 0, "cuda": "13.0"}, "error gpu.cuda", "CUDA 13.0 needs 580"),
        ("tensorflow", {"version": "2.9.1"}, "warning job.versions", "TensorFlow 2.9.1, where"),
        (
            "tensorflow",
            {"gpus": 1},
            "error job.gpus",
            "2 GPUs for the job, but its framework sees 1",
        ),
    ],
)
def test_a_framework_is_unlike_the_rest(trio, name, change, expected, words):
    for host in trio.hosts:
        fit_gpus(host)
        install(host, name)
        host.write(f"{WORK}/train.py", f"import os, {name}\n")
    with fault(trio, f"{expected} qs3", quick=False, arguments=ON_GPUS, env=PACKAGES) as found:
        install(trio["qs3"], name, **change)
    assert words in found.message


@pytest.mark.parametrize(
    "source, words",
    [
        ("raise OSError('libcudnn.so.9: cannot open')", "libcudnn.so.9: cannot open"),
        ("import os; os.abort()", "Python died"),
    ],
)
def test_a_framework_does_not_load(trio, source, words):
    for host in trio.hosts:
        install(host)
        host.write(f"{WORK}/train.py", "from torch import nn\n")
    with fault(trio, "error job.import qs2", quick=False, arguments=TRAIN, env=PACKAGES) as found:
        trio["qs2"].write("/root/packages/torch/__init__.py", source)
    assert words in found.message


def test_an_import_that_does_not_end_is_unknown(trio):
    trio["qs4"].write("/root/packages/torch/__init__.py", "import time; time.sleep(600)")
    findings = check(trio, "--start-timeout", "5", *TRAIN, env=PACKAGES)
    assert brief(findings) == [("unknown", "job.import", ["qs4"])]


def test_python_differs(trio, peers):
    for host in trio.hosts:
        host.path("/usr/local/bin/python").symlink_to("/usr/bin/python3")
    arguments = (*JOB, "python", "-c", "pass")
    findings = [each for each in check(trio, *arguments) if each["check"] == "job.versions"]
    assert findings == []
    trio["qs3"].run(["ln", "-sf", peers.horovod_gloo.python, "/usr/local/bin/python"])
    (finding,) = [each for each in check(trio, *arguments) if each["check"] == "job.versions"]
    assert brief([finding]) == [("warning", "job.versions", ["qs3"])]
    assert "qs3 has Python 3." in finding["message"]


@pytest.mark.slow
def test_a_real_horovod_differs_or_was_built_for_another_pytorch(make_cluster, peers):
    cluster = make_cluster("qs2", "qs3")
    python = peers.horovod_openmpi.python
    where = "import horovod; print(horovod.__path__[0])"
    package = cluster.launcher.run([python, "-c", where]).stdout.strip()
    arguments = ("-H", "qs2,qs3", "--", python, CHECKOUT / "examples/train_horovod.py")
    host = cluster["qs3"]
    with fault(cluster, "warning job.horovod qs3", quick=False, arguments=arguments) as found:
        host.write("/root/metadata.json", '{"pytorch": "1.13.1", "dummy": "none"}')
        host.run(["mount", "--bind", "/root/metadata.json", f"{package}/metadata.json"])
    assert "but a Horovod built for 1.13.1" in found.message

    host.run(f"mount --bind /root/metadata.json {package}/torch/mpi_lib*.so")
    host.run(f"sed s/0.28/0.27/ {package}/__init__.py >/root/older.py")
    host.run(f"mount --bind /root/older.py {package}/__init__.py")
    assert brief(check(cluster, *arguments)) == [
        ("error", "job.versions", ["qs3"]),
        ("error", "job.horovod", ["qs3"]),
    ]
    assert launch_findings(cluster, *arguments) == []
