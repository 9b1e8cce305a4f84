"""gpurun-allreduce under a plain mpirun on this machine, on host memory and on stand-in GPUs."""

import os
import re
import shutil
import socket
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest

HOST = socket.gethostname()
TYPES = [
    "int8",
    "uint8",
    "int32",
    "uint32",
    "int64",
    "uint64",
    "half",
    "float",
    "double",
    "bfloat16",
]
OPS = ["sum", "prod", "max", "min", "avg"]
ONE_SIZE = "-b 4K -e 4K -n 1"
MPIRUN = [
    "mpirun",
    "--allow-run-as-root",
    "--oversubscribe",
    "--bind-to",
    "none",
    "--mca",
    "pml",
    "ob1",
    "--mca",
    "btl",
    "self,tcp",
    "--mca",
    "btl_tcp_if_include",
    "lo",
    "--mca",
    "oob_tcp_if_include",
    "lo",
    "--mca",
    "odls_base_sigkill_timeout",
    "0",
]

Half = namedtuple("Half", "time algbw busbw wrong")
Row = namedtuple("Row", "size count type op root out_of_place in_place")


def program():
    return os.environ["GPURUN_PREFIX"] + "/bin/gpurun-allreduce"


def run(command, **options):
    # `timeout` sends SIGTERM, on which mpirun ends its ranks; subprocess would orphan them.
    return subprocess.run(
        ["timeout", "120", *command],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
        **options,
    )


def mpirun(arguments, environments, wrapper=()):
    """Run one process for each of the environments."""
    words = arguments.split() if isinstance(arguments, str) else arguments
    command = [*wrapper, *MPIRUN]
    for environment in environments:
        settings = [f"{name}={value}" for name, value in environment.items()]
        command += ["-np", "1", "env", *settings, program(), *words, ":"]
    return run(command[:-1])


def rows(result):
    def half(fields):
        wrong = None if fields[3] == "N/A" else int(fields[3])
        return Half(*map(float, fields[:3]), wrong)

    table = [line.split() for line in result.stdout.splitlines() if not line.startswith("#")]
    assert all(len(fields) == 13 for fields in table), result.stdout
    return [Row(int(f[0]), int(f[1]), *f[2:5], half(f[5:9]), half(f[9:])) for f in table]


def verified_rows(result):
    assert result.returncode == 0, result.stdout + result.stderr
    assert "# Out of bounds values : 0 OK\n" in result.stdout
    table = rows(result)
    assert {half.wrong for row in table for half in (row.out_of_place, row.in_place)} == {0}
    return table


def wrong_rows(result):
    assert result.returncode == 1, result.stdout + result.stderr
    table = rows(result)
    total = sum(row.out_of_place.wrong + row.in_place.wrong for row in table)
    assert f"# Out of bounds values : {total} FAILED\n" in result.stdout
    return table


def devices(result):
    return re.findall(r"^#  Rank +(\d+) .* on +(\S+) device +(.*)$", result.stdout, re.MULTILINE)


def assert_refused(result, where, message, fix):
    assert result.returncode == 1, result.stdout + result.stderr
    assert result.stdout == ""
    assert result.stderr.count("gpurun-allreduce:") == 1, result.stderr
    line, advice = result.stderr.split("gpurun-allreduce: ")[1].splitlines()[:2]
    assert line.startswith(f"{where}: ")
    assert message in line
    assert advice.startswith("  fix: ")
    assert fix in advice


def has_real_gpu():
    return any(Path("/dev").glob("nvidia[0-9]*"))


def has_gpu_on_the_bus():
    vendors = Path("/sys/bus/pci/devices").glob("*/vendor")
    return any(vendor.read_text().strip() == "0x10de" for vendor in vendors)


without_gpu = pytest.mark.skipif(
    has_real_gpu() or has_gpu_on_the_bus(), reason="this machine has a GPU"
)


@pytest.fixture(name="standins")
def standins_folder():
    folder = Path(os.environ["GPURUN_BUILD"], "tests/standins").resolve()
    if not (folder / "libnccl.so.2").exists():
        pytest.skip("build with -Dnvidia_headers=$(tests/standins/find-headers)")
    return folder


@pytest.fixture(name="gpu")
def gpu_environment(standins):
    """Makes a process's environment; keywords are the STANDIN_ settings of standin.h."""

    def environment(path="/nonexistent", gpus=4, **settings):
        return {
            "LD_LIBRARY_PATH": f"{standins}:{os.environ.get('LD_LIBRARY_PATH', standins)}",
            "PATH": path,  # keeps this machine's Python, and any NCCL in it, out of the search
            "STANDIN_GPUS": gpus,
            **{f"STANDIN_{name.upper()}": value for name, value in settings.items()},
        }

    return environment


# The command line


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--maxbtyes 1M", "unknown option '--maxbtyes'"),
        ("-Z", "unknown option '-Z'"),
        ("-n", "-n needs a value"),
        ("-n 5 1M", "unexpected argument '1M'"),
        ("-d flaot", "bfloat16 or all, not 'flaot'"),
        ("-o mean", "sum, prod, max, min, avg or all, not 'mean'"),
        ("-e 1X", "-e (--maxbytes) takes a size"),
        ("-e nan", "takes a size"),
        ("-e 1e30", "takes a size"),
        ("-b -8", "takes a size"),
        ("-b K", "takes a size"),
        ("-i 0", "takes a size"),
        ("-n 0", "-n (--iters) takes a whole number from 1"),
        ("-n 99999999999999999999", "takes a whole number"),
        ("-a 4", "from 0 to 3"),
        ("-b 2M -e 1M", "is above the last"),
        ("--nccl=", "--nccl needs a path"),
        ("--cpu -g 2", "cannot go with -g"),
    ],
)
def test_wrong_command_line(arguments, message):
    result = run([program(), *arguments.split()])
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_usage_error_is_printed_once():
    result = mpirun("--bogus", [{}] * 3)
    assert result.returncode == 2
    assert result.stderr.count("unknown option") == 1


def test_help_is_printed_once_and_the_manual_has_every_option():
    result = mpirun("--help", [{}] * 2)
    assert (result.returncode, result.stdout.count("Usage:")) == (0, 1)
    manual = (Path(__file__).parents[2] / "docs/benchmark.md").read_text()
    options = set(re.findall(r"--[a-z_]+", result.stdout))
    assert "--maxbytes" in options
    assert options <= set(re.findall(r"--[a-z_]+", manual))


def test_needs_only_mpi_and_the_c_library():
    needed = re.findall(r"NEEDED.*\[lib([a-z]+)", run(["readelf", "-d", program()]).stdout)
    assert "mpi" in needed
    assert set(needed) <= {"mpi", "c", "m", "dl", "pthread", "asan", "ubsan"}


# Host memory


@without_gpu
def test_default_sweep_with_twelve_ranks_and_no_gpu():
    result = mpirun("", [{}] * 12)
    sizes = [row.size for row in verified_rows(result)]
    assert sizes == [8 << i for i in range(len(sizes))]
    assert sizes[-1] == 32 << 20 or "# Stopped here" in result.stdout
    assert "MPI_Allreduce on host memory (no host has a GPU)" in result.stdout
    assert devices(result) == [(str(rank), HOST, "cpu [host memory]") for rank in range(12)]


def test_table_follows_the_formulas():
    result = mpirun("--cpu --minbytes 0.5m --maxbytes 1M --iters 2 --average 3", [{}] * 3)
    table = verified_rows(result)
    assert [row[:5] for row in table] == [
        (524288, 131072, "float", "sum", "-1"),
        (1048576, 262144, "float", "sum", "-1"),
    ]
    halves = [(row.size, half) for row in table for half in (row.out_of_place, row.in_place)]
    rates = [size / half.time / 1e3 for size, half in halves]
    assert [half.algbw for _, half in halves] == pytest.approx(rates, abs=0.006)
    assert [half.busbw for _, half in halves] == pytest.approx(
        [rate * 4 / 3 for rate in rates], abs=0.006
    )
    (footer,) = (line for line in result.stdout.splitlines() if "bandwidth" in line)
    assert float(footer.split()[5]) == pytest.approx(sum(rates) / len(rates) * 4 / 3, rel=1e-3)


@pytest.mark.parametrize(
    ("arguments", "sizes"),
    [
        ("-b 1K -e 3K -i 1K -a 0", [1024, 2048, 3072]),
        ("-b 8 -e 1000 -i 8 -f 8 -a 2", [8, 64, 512]),
        ("-b 0 -e 20 -f 4 -w 0 -T 0", [0, 0, 4, 16]),
    ],
)
def test_steps(arguments, sizes):
    result = mpirun(f"--cpu -n 1 {arguments}", [{}] * 2)
    assert [row.size for row in verified_rows(result)] == sizes


def test_unchecked_results_are_not_called_right():
    (row,) = rows(mpirun(f"--cpu {ONE_SIZE} -c 0", [{}]))
    assert (row.out_of_place.wrong, row.in_place.wrong) == (None, None)


def test_every_type_and_op_on_host_memory():
    table = verified_rows(mpirun(f"--cpu {ONE_SIZE} -d all -o all", [{}] * 3))
    assert [(row.type, row.op) for row in table] == [(t, op) for t in TYPES for op in OPS]


# Choosing between GPUs and host memory


def test_cpu_option_overrides_a_gpu(gpu):
    result = mpirun(f"--cpu {ONE_SIZE}", [gpu()] * 2)
    verified_rows(result)
    assert "MPI_Allreduce on host memory (--cpu)" in result.stdout


@without_gpu
def test_gpus_on_only_some_ranks(gpu):
    result = mpirun("", [gpu(gpus=0), gpu(), gpu(gpus=0), gpu(gpus=0)])
    assert_refused(result, f"{HOST} (rank 0), {HOST} (ranks 2-3)", "no GPU here", "--cpu")


@without_gpu
def test_gpu_option_without_a_gpu():
    assert_refused(mpirun("-g 2", [{}]), f"{HOST} (rank 0)", "no GPU for -g", "leave")


def test_driver_that_does_not_start(gpu):
    result = mpirun("", [gpu(), gpu(fault="driver-mismatch")])
    assert_refused(result, f"{HOST} (rank 1)", "driver mismatch (CUDA error 803)", "nvidia-smi")


def test_gpu_on_the_bus_that_cannot_be_used(gpu, tmp_path):
    device = tmp_path / "bus/0000:3b:00.0"
    device.mkdir(parents=True)
    (device / "vendor").write_text("0x10de\n")
    (device / "class").write_text("0x030200\n")
    (tmp_path / "libcuda.so.1").write_text("not a library")
    mount = 'mount --bind "$0" /sys/bus/pci/devices && exec "$@"'
    own_bus = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, device.parent]
    if run([*own_bus, "true"]).returncode != 0:
        pytest.skip("mount namespaces are not allowed here")

    result = mpirun("", [{"LD_LIBRARY_PATH": tmp_path}], own_bus)
    assert_refused(result, f"{HOST} (rank 0)", "its driver does not load", "--gpus all")
    result = mpirun("", [gpu(gpus=0)], own_bus)
    assert_refused(result, f"{HOST} (rank 0)", "offers none", "CUDA_VISIBLE_DEVICES")


def test_more_ranks_than_gpus(gpu):
    result = mpirun("", [gpu(gpus=2)] * 3)
    assert_refused(result, f"{HOST} (ranks 0-2)", "3 ranks would share 2 GPUs", "slots")


def test_each_process_may_see_only_its_own_gpu(gpu):
    result = mpirun(ONE_SIZE, [gpu(gpus=1, first_gpu=5), gpu(gpus=1, first_gpu=6)])
    verified_rows(result)
    assert [device for _, _, device in devices(result)] == [
        "0 [0000:05:00.0] Stand-in GPU",
        "0 [0000:06:00.0] Stand-in GPU",
    ]


# Finding NCCL


def test_nccl_option_and_the_python_environment(gpu, standins, tmp_path):
    venv = tmp_path / "my [venv]"
    (venv / "bin").mkdir(parents=True)
    (venv / "pyvenv.cfg").touch()
    (venv / "bin/python3.11").touch(mode=0o755)  # empty, so running it would tell nothing
    (venv / "bin/python3").symlink_to("python3.11")
    for version in ("3.10", "3.11"):
        folder = venv / f"lib/python{version}/site-packages/nvidia/nccl/lib"
        folder.mkdir(parents=True)
        library = shutil.copy(standins / "libnccl.so.2", folder)
    environment = gpu(path=f"/nonexistent:{venv}/bin", nccl_version=22105)

    assert f"NCCL 2.21.5 from {library}\n" in mpirun(ONE_SIZE, [environment]).stdout
    result = mpirun([*ONE_SIZE.split(), "--nccl", standins], [environment])
    assert f"NCCL 2.21.5 from {standins}/libnccl.so.2\n" in result.stdout


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent.so", "NCCL does not load"), ("libcuda.so.1", "it has no ncclGetVersion")],
)
def test_nccl_that_does_not_load(gpu, standins, name, message):
    result = mpirun(["--nccl", standins / name], [gpu()] * 2)
    assert_refused(result, f"{HOST} (ranks 0-1)", message, "--nccl PATH")


def test_nccl_versions_differ(gpu):
    result = mpirun("", [gpu(nccl_version=22105), gpu(nccl_version=2708)])
    assert_refused(result, f"{HOST} (rank 1)", "2.7.8, but rank 0 has 2.21.5", "one version")


def test_nccl_too_old_for_the_type(gpu):
    result = mpirun("-d bfloat16", [gpu(nccl_version=20909)])
    assert_refused(result, f"{HOST} (rank 0)", "need NCCL 2.10, but this is 2.9.9", "-d")


# NCCL


def test_every_type_and_op_on_gpus(gpu):
    result = mpirun(f"{ONE_SIZE} -d all -o all -g 2", [gpu(gpus=6)] * 3)
    table = verified_rows(result)
    assert [(row.type, row.op) for row in table] == [(t, op) for t in TYPES for op in OPS]
    assert devices(result) == [
        (str(rank), HOST, f"{rank} [0000:0{rank}:00.0] Stand-in GPU") for rank in range(6)
    ]


def test_more_ranks_than_a_small_type_can_count(gpu):
    environments = [gpu(gpus=16, first_gpu=16 * process) for process in range(9)]
    result = mpirun("-b 300 -e 300 -n 1 -g 16 -d int8", environments)
    verified_rows(result)
    assert len(devices(result)) == 144


def test_sweep_fits_the_smallest_gpu(gpu):
    result = mpirun("-e 1G", [gpu(), gpu(memory=4000)])
    assert verified_rows(result)[-1].size == 1024
    assert "lowered to fit the memory" in result.stdout


def test_first_size_does_not_fit(gpu):
    result = mpirun("-b 1M", [gpu(), gpu(memory=4000)])
    assert_refused(result, f"{HOST} (rank 1)", "no room for buffers of 1048576 bytes", "-b")


@pytest.mark.parametrize("arguments", [f"{ONE_SIZE} -d all", "-b 600K -e 600K -n 1"])
def test_one_wrong_bit_is_caught(gpu, arguments):
    result = mpirun(f"{arguments} -g 2", [gpu(), gpu(fault="wrong-element")])
    assert {(row.out_of_place.wrong, row.in_place.wrong) for row in wrong_rows(result)} == {(1, 1)}
    assert f"{HOST} (rank 1): the allreduce gave wrong results" in result.stderr


def test_stale_result_is_caught(gpu):
    # The second check is handed the first one's result, which was right a moment ago.
    result = mpirun(f"{ONE_SIZE} -d all -c 2", [gpu(), gpu(fault="stale")])
    assert all(row.out_of_place.wrong > row.count * 1.9 for row in wrong_rows(result))


def test_unwritten_result_is_caught(gpu):
    result = mpirun(f"{ONE_SIZE} -d all -o all", [gpu(), gpu(fault="unwritten")])
    assert all(row.out_of_place.wrong == row.count for row in wrong_rows(result))


def test_missing_rank_is_caught(gpu):
    result = mpirun(f"{ONE_SIZE} -d all -o all", [gpu(fault="missing-rank"), gpu(), gpu()])
    for row in wrong_rows(result):
        least = row.count if row.op == "sum" else row.count // 3
        assert min(row.out_of_place.wrong, row.in_place.wrong) >= least, row


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("setup-hang", ": NCCL's set-up did not finish within 2 s"),
        ("collective-hang", ": ncclAllReduce did not finish within 2 s"),
        ("setup-error", " (rank 1): NCCL's set-up failed: stand-in system error: stand-in found"),
        ("network-error", " (rank 1): ncclAllReduce failed: stand-in remote error"),
    ],
)
def test_one_rank_in_trouble_ends_the_job(gpu, fault, message):
    result = mpirun(f"{ONE_SIZE} -T 2", [gpu(), gpu(fault=fault)])
    assert result.returncode == 1
    assert f"gpurun-allreduce: {HOST}{message}" in result.stderr
    assert "Out of bounds" not in result.stdout


@pytest.mark.gpu
@pytest.mark.skipif(not has_real_gpu(), reason="this machine has no GPU")
def test_real_nccl():
    listing = run(["nvidia-smi", "--list-gpus"]).stdout
    ranks = min(2, len(re.findall(r"^GPU ", listing, re.MULTILINE)))
    # The driver maps memory where AddressSanitizer would otherwise keep a gap.
    environment = {"NCCL_SOCKET_IFNAME": "=lo", "ASAN_OPTIONS": "protect_shadow_gap=0"}
    result = mpirun("-b 8 -e 2M -f 64 -d all -o all", [environment] * ranks)
    assert len(verified_rows(result)) == 4 * len(TYPES) * len(OPS)
    assert "ncclAllReduce, NCCL 2." in result.stdout
    assert len(devices(result)) == ranks
