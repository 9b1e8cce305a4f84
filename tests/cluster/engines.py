"""Docker and Podman on a test host, from the packages that tools/unpack-engines unpacked."""

import json

from .locations import ENGINES, SYSTEM_PATH
from .waiting import wait_until

_PATH = f"{ENGINES}/usr/bin:{ENGINES}/usr/sbin:{SYSTEM_PATH}"


def program(name):
    return next(ENGINES.glob(f"usr/*bin/{name}"))


def _start_docker(host, more_settings):
    # vfs works on a tmpfs, and the image is too small for its copying to matter.
    settings = {
        "storage-driver": "vfs",
        "bridge": "none",
        "iptables": False,
        "ip6tables": False,
        "ip-forward": False,
        "ip-masq": False,
        "exec-opts": ["native.cgroupdriver=cgroupfs"],
        "insecure-registries": ["192.168.60.0/24"],
        **more_settings,
    }
    host.write("/etc/docker/daemon.json", json.dumps(settings))
    daemon = host.popen(
        "exec dockerd >/var/log/dockerd.log 2>&1", env={"PATH": _PATH}, stdout=None, stderr=None
    )
    log = host.path("/var/log/dockerd.log")

    def listening():
        if daemon.poll() is not None:
            raise RuntimeError(f"dockerd ended on {host.name}:\n{log.read_text()}")
        return log.exists() and "API listen on" in log.read_text()

    wait_until(listening, f"dockerd on {host.name}")


def _configure_podman(host):
    policy = {"default": [{"type": "insecureAcceptAnything"}]}
    host.write("/etc/containers/policy.json", json.dumps(policy))
    host.write(
        "/etc/containers/storage.conf",
        """\
[storage]
driver = "vfs"
runroot = "/run/containers/storage"
graphroot = "/var/lib/containers/storage"
""",
    )
    insecure = f'[[registry]]\nlocation = "{host.cluster.launcher.address}:5000"\ninsecure = true\n'
    host.write("/etc/containers/registries.conf", insecure)
    # Podman's default limits can be above what this machine lets it set.
    host.write(
        "/etc/containers/containers.conf",
        f"""\
[containers]
init_path = "{program("catatonit")}"
default_ulimits = ["nofile=1024:4096", "nproc=4096:4096"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
conmon_path = ["{program("conmon")}"]
runtime = "runc"
[engine.runtimes]
runc = ["{program("runc")}"]
""",
    )


def start(host, engine, docker_settings):
    host.path(f"/usr/local/bin/{engine}").symlink_to(program(engine))
    if engine == "docker":
        _start_docker(host, docker_settings)
    else:
        _configure_podman(host)
