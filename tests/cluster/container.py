"""A real container on a test host."""

import os

from . import image
from .locations import SYSTEM_PATH
from .machine import Machine

IMAGE = "localhost/skeleton:latest"
IMAGE_ENVIRONMENT = {"PATH": f"/opt/image/bin:{SYSTEM_PATH}", "LD_LIBRARY_PATH": "/opt/image/lib"}


class Container(Machine):
    """Commands enter the namespaces directly, as the engine's `exec` would not pass signals on."""

    def __init__(self, host, name, engine, environment):
        pid = host.run([engine, "inspect", "--format", "{{.State.Pid}}", name]).stdout.strip()
        super().__init__(
            host.cluster, f"{host.name}/{name}", host.path(f"/proc/{pid}"), environment
        )
        self.host = host
        self.engine = engine

    def processes(self):
        try:
            return super().processes()
        except (FileNotFoundError, ProcessLookupError):  # The test stopped the container.
            return []


def import_image(host, engine):
    if host.run([engine, "image", "inspect", IMAGE], check=False).returncode == 0:
        return
    changes = [f"--change=ENV {name}={value}" for name, value in IMAGE_ENVIRONMENT.items()]
    changes.append("--change=WORKDIR /workspace")
    host.run([engine, "import", *changes, "-", IMAGE], input=image.skeleton())


def start(host, name, engine, *, network="host", sshd=True, env=None, run_args=()):
    """`sshd=False` empties /usr/sbin; `env` adds to the image's; `run_args` go to `ENGINE run`."""
    import_image(host, engine)
    mounts = [("/usr", "/usr", "ro")]
    mounts += [(target, target, mode) for _, target, mode in host.cluster.mounts]
    for covered in ["/usr/local/bin"] if sshd else ["/usr/local/bin", "/usr/sbin"]:
        empty = f"/var/lib/volumes/{name}{covered}"
        os.makedirs(host.path(empty), exist_ok=True)
        mounts.append((empty, covered, "rw"))
    environment = env or {}
    host.run(
        [
            *(engine, "run", "--detach", "--pull=never", f"--name={name}", f"--network={network}"),
            "--shm-size=1g",
            f"--cgroup-parent=/{host.cluster.state.name}",
            *(f"--volume={source}:{target}:{mode}" for source, target, mode in mounts),
            *(f"--env={variable}={value}" for variable, value in environment.items()),
            *run_args,
            *(IMAGE, "sleep", "infinity"),
        ]
    )
    return Container(host, name, engine, {**IMAGE_ENVIRONMENT, **environment})
