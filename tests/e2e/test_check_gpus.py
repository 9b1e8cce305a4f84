"""The checks of GPUs, against stand-ins for nvidia-smi, CUDA, NCCL and the PCI bus."""

import shutil
import subprocess

import pytest

from cluster.hardware import (
    GPU_CLASS,
    MODELS,
    SWITCH_CLASS,
    fit_gpus,
    fit_pci,
    remove_gpus,
    set_kernel_log,
)
from cluster.jobs import brief, check
from twins import HOSTS, NAMES, fault, launch_findings

ECC = "ecc.errors.uncorrected.volatile.total"
SLOWDOWNS = "clocks_throttle_reasons.active"
NO_DRIVER = (
    "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver. "
    "Make sure that the latest NVIDIA driver is installed and running.\n",
    9,
)


@pytest.fixture(scope="module")
def shared(make_module_cluster):
    return make_module_cluster(*NAMES)


def steer(host, build, **settings):
    """The stand-in CUDA and NCCL, for this host's logins."""
    variables = {"LD_LIBRARY_PATH": build / "tests/standins", "STANDIN_GPUS": 2, **settings}
    host.write("/root/.bashrc", "".join(f"export {k}={v}\n" for k, v in variables.items()))


@pytest.fixture
def fleet(shared, build):
    """Three healthy hosts of two H100s."""
    for host in shared.hosts:
        fit_gpus(host)
        fit_pci(host, *[(GPU_CLASS, "nvidia")] * 2)
        set_kernel_log(host, "4,1,1,-;NVRM: Xid (PCI:0000:3b:00): 31, pid=7, MMU Fault\n")
        steer(host, build)
    return shared


@pytest.mark.parametrize(
    "model, driver, dropped",
    [
        ("V100", "418.67", []),
        ("A100", "470.256.02", []),
        ("H100 PCIe", "525.147.05", []),
        ("GeForce", "595.84", []),
        ("H100", "700.10", ["driver_version", SLOWDOWNS, "retired_pages.pending"]),
    ],
)
def test_healthy_fleets_of_every_age_are_silent(fleet, model, driver, dropped):
    for host in fleet.hosts:
        fit_gpus(host, model=model, driver=driver, dropped_fields=dropped)
    assert check(fleet, *HOSTS) == []
    assert launch_findings(fleet, *HOSTS) == []
    row = fleet.gpurun("check", *HOSTS).stdout.splitlines()[1].split("  ")
    assert [cell.strip() for cell in row if cell][:5] == [
        *("qs[2-4]", "ok", "2"),
        *(f"2 x {MODELS[model]['name']}", driver),
    ]


@pytest.mark.parametrize(
    "fields, expected, quick, words",
    [
        ({ECC: 3}, "error gpu.ecc", True, "3 uncorrected ECC errors on GPU 1"),
        ({ECC: 1, "remapped_rows.pending": "Yes"}, "error gpu.ecc", True, "1 uncorrected"),
        ({ECC: "ERR!"}, "unknown gpu.ecc", True, "nvidia-smi says ERR!"),
        ({ECC: "[GPU requires reset]"}, "error gpu.driver", True, "GPU 1: [GPU requires reset]"),
        ({"remapped_rows.pending": "Yes"}, "warning gpu.remap", True, "on GPU 1 that waits"),
        ({"remapped_rows.pending": 1}, "warning gpu.remap", True, "on GPU 1 that waits"),
        ({"retired_pages.pending": "Yes"}, "warning gpu.remap", True, "on GPU 1 that waits"),
        ({"remapped_rows.failure": "Yes"}, "error gpu.remap", True, "failed to remap"),
        ({"memory.used": "[Insufficient Permissions]"}, "unknown gpu.busy", True, "of GPU 1"),
        ({SLOWDOWNS: "0x0000000000000048"}, "warning gpu.throttle", False, "GPU 1 slowed by heat"),
        ({SLOWDOWNS: "0x0000000000000088"}, "warning gpu.throttle", False, "its power supply"),
        ({"pcie.link.width.current": 4}, "warning gpu.pcie", False, "GPU 1 on 4 PCIe lanes"),
        ({"links": [True] * 17 + [False]}, "warning gpu.nvlink", False, "17 active NVLinks"),
        ({"links": [False] * 18}, "warning gpu.nvlink", False, "0 active NVLinks on GPU 1"),
        ({"mig.mode.current": "Enabled"}, "error gpu.mig", False, "MIG turned on for GPU 1"),
    ],
)
def test_one_gpu_is_at_fault(fleet, fields, expected, quick, words):
    with fault(fleet, f"{expected} qs3", quick=quick) as found:
        fit_gpus(fleet["qs3"], gpus={1: fields})
    assert words in found.message


@pytest.mark.parametrize(
    "change, expected, words",
    [
        ({"count": 1}, "error gpu.count", "qs4 has 1 GPU for 2 ranks"),
        ({"driver": "535.161.08"}, "warning gpu.version", "535.161.08, where qs[2-3] have 550"),
        ({"model": "A100"}, "warning gpu.model", "A100-SXM4-80GB, where qs[2-3] have H100"),
        (
            {"failure": ["Failed to initialize NVML: Driver/library version mismatch", 18]},
            "error gpu.driver",
            "driver and library that disagree",
        ),
        (
            {"failure": ["Failed to initialize NVML: Unknown Error", 255]},
            "error gpu.driver",
            "NVML: Unknown Error",
        ),
        (
            {
                "count": 1,
                "preamble": "Unable to determine the device handle for GPU1: 0000:04:00.0: "
                "Unknown Error",
            },
            "error gpu.driver",
            "a GPU that does not answer",
        ),
    ],
)
def test_one_host_s_gpus_are_at_fault(fleet, change, expected, words):
    with fault(fleet, f"{expected} qs4", quick=True) as found:
        fit_gpus(fleet["qs4"], **change)
    assert words in found.message


@pytest.mark.parametrize("driver, words", [(None, "no driver is loaded"), ("nouveau", "nouveau")])
@pytest.mark.parametrize("has_nvidia_smi", [True, False])
def test_the_driver_is_not_nvidia_s(fleet, driver, words, has_nvidia_smi):
    with fault(fleet, "error gpu.driver qs2", quick=True) as found:
        fit_pci(fleet["qs2"], *[(GPU_CLASS, driver)] * 2)
        fit_gpus(fleet["qs2"], failure=NO_DRIVER)
        if not has_nvidia_smi:
            remove_gpus(fleet["qs2"])
    assert words in found.message


def test_a_host_without_gpus_among_hosts_with_them(fleet):
    with fault(fleet, "error gpu.count qs3", quick=True):
        remove_gpus(fleet["qs3"])
        fit_pci(fleet["qs3"])
    assert check(fleet, *HOSTS, "-x", "CUDA_VISIBLE_DEVICES=") == []


def test_a_host_without_slots_has_lost_a_gpu(fleet):
    for host, count in zip(fleet.hosts, (8, 8, 4)):
        fit_gpus(host, count)
    assert launch_findings(fleet, "-H", "qs[2-4]") == []
    fit_gpus(fleet["qs4"], 7)
    assert brief(launch_findings(fleet, "-H", "qs[2-4]")) == [("warning", "gpu.count", ["qs4"])]


def test_more_memory_is_asked_for_than_there_is(fleet):
    (finding,) = launch_findings(fleet, *HOSTS, "--min-free-vram", "200G")
    assert "less than 200.0 GiB in all" in finding["message"]
    assert "did you mean 20G?" in fleet.gpurun(*HOSTS, "--min-free-vram", "20", "true").stderr
    remove_gpus(fleet["qs2"])
    fit_pci(fleet["qs2"])
    findings = launch_findings(fleet, "-H", "qs2", "--min-free-vram", "20G")
    assert brief(findings) == [("error", "gpu.memory", ["qs2"])]


def test_gpus_that_cannot_be_asked_are_unknown(fleet):
    with fault(fleet, "unknown gpu.driver qs3", quick=True):
        remove_gpus(fleet["qs3"])


def test_machines_without_gpus_may_have_nvidia_smi(fleet):
    for host in fleet.hosts:
        fit_pci(host)
        fit_gpus(host, failure=NO_DRIVER)
    assert launch_findings(fleet, *HOSTS) == []
    assert brief(check(fleet, *HOSTS)) == [("note", "gpu.driver", NAMES)]


def test_a_container_was_started_without_its_gpus(make_cluster):
    cluster = make_cluster("qs2", "qs3", docker=True)
    for host in cluster.hosts:
        fit_pci(host, (GPU_CLASS, "nvidia"))
    containers = cluster.start_containers("job", run_args=["--volume=/sys/bus:/sys/bus:ro"])
    arguments = ("-H", "qs2,qs3", "--container", "job")
    assert brief(check(cluster, *arguments)) == [("warning", "gpu.driver", ["qs2", "qs3"])]
    fit_gpus(containers[0], 1)
    (finding,) = launch_findings(cluster, *arguments)
    assert brief([finding]) == [("error", "gpu.driver", ["qs3"])]
    assert "--gpus all" in finding["fix"]


def test_only_the_gpus_of_the_job_count(fleet):
    fit_gpus(fleet["qs3"], 4, gpus={0: {"memory.used": 70000}, 3: {ECC: 2}})
    assert launch_findings(fleet, *HOSTS, "--gpus", "qs3:1,2") == []
    assert brief(launch_findings(fleet, *HOSTS, "--gpus", "qs3:1-3")) == [
        ("warning", "gpu.ecc", ["qs3"])
    ]
    assert brief(launch_findings(fleet, *HOSTS, "--gpus", "qs3:1")) == [
        ("error", "gpu.count", ["qs3"])
    ]
    assert launch_findings(fleet, "-H", "qs2:8", "-np", "2") == []


def test_a_gpu_is_in_use(fleet):
    host = fleet["qs3"]
    host.add_user("alice")
    process = host.popen("echo $$; exec sleep 600", user="alice")
    pid = int(process.stdout.readline())
    app = {"pid": pid, "used_memory": 61000, "process_name": "/opt/bin/python --token=secret"}
    assert launch_findings(fleet, *HOSTS, "--min-free-vram", "79G") == []
    fit_gpus(host, gpus={1: {"memory.used": 61440, "apps": [app]}})

    (finding,) = launch_findings(fleet, *HOSTS)
    assert brief([finding]) == [("warning", "gpu.busy", ["qs3"])]
    assert finding["message"] == (
        f"qs3 has GPU 1 in use\nGPU 1: 60.0 GiB of 79.6 GiB used by python (alice, pid {pid})"
    )
    assert brief(check(fleet, *HOSTS))[1:] == [("unknown", "gpu.allreduce", ["qs3"])]
    assert launch_findings(fleet, *HOSTS, "--min-free-vram", "16G") == []
    (finding,) = launch_findings(fleet, *HOSTS, "--min-free-vram", "20G")
    assert brief([finding]) == [("error", "gpu.memory", ["qs3"])]
    assert "alice" in finding["message"]
    process.kill()


def test_a_fatal_xid_was_logged(fleet):
    now = int(float(fleet["qs2"].path("/proc/uptime").read_text().split()[0]) * 1e6)
    with fault(fleet, "error gpu.xid qs2", quick=False) as found:
        record = "NVRM: Xid (PCI:0000:5d:00): 79, pid='<unknown>', GPU has fallen off the bus."
        set_kernel_log(fleet["qs2"], f"4,900,{now},-;{record}\n SUBSYSTEM=pci\n")
    assert "fatal Xid 79 for the GPU at 0000:5d:00" in found.message


def test_a_kernel_log_that_cannot_be_read_is_unknown(make_cluster):
    cluster = make_cluster("qs2")
    cluster["qs2"].add_user("alice")
    fit_gpus(cluster["qs2"])
    set_kernel_log(cluster["qs2"], "")
    arguments = ("-H", "alice@qs2", "--skip-check", "gpu.allreduce")
    with fault(cluster, "unknown gpu.xid qs2", quick=False, arguments=arguments):
        cluster["qs2"].path("/run/kmsg").chmod(0o600)


def test_lanes_that_every_host_lacks_are_a_note(fleet):
    for host in fleet.hosts:
        fit_gpus(host, gpus={1: {"pcie.link.width.current": 8}})
    assert brief(check(fleet, *HOSTS)) == [("note", "gpu.pcie", NAMES)]


def test_an_h100_waits_for_fabric_manager(fleet, build):
    with fault(fleet, "error gpu.fabric qs3", quick=False) as found:
        waiting = {"fabric.state": "In Progress", "fabric.status": "N/A"}
        fit_gpus(fleet["qs3"], gpus={0: waiting, 1: waiting})
        steer(fleet["qs3"], build, STANDIN_FAULT="driver-mismatch")
    assert "In Progress" in found.message


def test_a100s_with_nvswitches_have_no_fabric_manager(fleet, build):
    services = {}
    for host in fleet.hosts:
        fit_gpus(host, model="A100")
        fit_pci(host, (GPU_CLASS, "nvidia"), (SWITCH_CLASS, "nvidia-nvswitch"))
        shutil.copy("/usr/bin/sleep", host.path("/root/nv-fabricmanager"))
        services[host.name] = host.popen(["/root/nv-fabricmanager", "600"])
    arguments = (*HOSTS, "--skip-check", "gpu.allreduce")
    with fault(fleet, "error gpu.fabric qs4", quick=False, arguments=arguments):
        services["qs4"].kill()
        services["qs4"].wait()
    for service in services.values():
        service.kill()


def test_the_driver_is_too_old_for_the_image_s_cuda(fleet, build):
    for host in fleet.hosts:
        fit_gpus(host, driver="510.47.03")
        steer(host, build, CUDA_VERSION="11.8.0")
    with fault(fleet, "error gpu.cuda qs3", quick=False) as found:
        steer(fleet["qs3"], build, CUDA_VERSION="12.2.0")
    assert "the driver 510.47.03, but the job's CUDA 12.2 needs 525 or later" in found.message
    assert "CUDA 11.6" in found.fix


@pytest.mark.parametrize("kind", ["wrong-element", "setup-error", "driver-mismatch"])
def test_the_allreduce_fails_on_one_host(fleet, build, kind):
    with fault(fleet, "error gpu.allreduce qs2", quick=False):
        steer(fleet["qs2"], build, STANDIN_FAULT=kind)


def test_the_system_s_nccl_differs(fleet, build):
    with fault(fleet, "error job.versions qs4", quick=False) as found:
        steer(fleet["qs4"], build, STANDIN_NCCL_VERSION=21805)
    assert "qs4 has NCCL 2.18.5, where" in found.message


@pytest.mark.parametrize("hosts", ["qs[2-4]:2", "qs[2-4]"])
def test_a_hung_nvidia_smi_is_one_finding_and_leaves_nothing(fleet, hosts):
    fit_gpus(fleet["qs3"], delay=600)
    (finding,) = check(fleet, "-H", hosts, "--start-timeout", "5")
    assert brief([finding]) == [("error", "host.stuck", ["qs3"])]
    assert "running nvidia-smi" in finding["message"]
    assert not [each for each in fleet["qs3"].processes() if each.name == "nvidia-smi"]


def test_skipped_checks_do_not_run_nvidia_smi(fleet):
    fit_gpus(fleet["qs3"], delay=600)
    assert launch_findings(fleet, *HOSTS, "--skip-check", "gpu.*") == []


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs a GPU")
def test_this_machine_s_real_gpus_are_read(prefix):
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=True)
    result = subprocess.run(
        [prefix / "bin/gpurun", "check", "--no-mpi"], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout
    assert f" {listing.stdout.count('(UUID: GPU-')} x " in result.stdout
