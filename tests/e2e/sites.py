"""Hosts with only an engine and a registry, to give --image to."""

from cluster import container, wait_until
from cluster.jobs import Running, check
from cluster.registry import Registry
from cluster.sanitizers import REPORTS_FOLDER

HOSTS = ("-H", "qs2,qs3")
WAIT = ("sh", "-c", "echo ready $$; exec sleep 600")


def image_options(cluster, image, more=""):
    return ("--image", image, f"--container-args=--cgroup-parent=/{cluster.state.name} {more}")


def system_image(cluster):
    """Options for an image that has this machine's sshd, MPI and Python."""
    for host in cluster.hosts:
        container.import_image(host, host.engines[0])
    mounts = [f"--volume={target}:{mode}" for _, target, mode in cluster.mounts]
    system = ("--volume=/usr:/usr:ro", "--volume=/usr/local/bin")
    return (
        *image_options(cluster, container.IMAGE),
        *system,
        *mounts,
        "--skip-check=image.differs",
    )


class Site:
    """Two hosts with one engine, and a registry."""

    def __init__(self, cluster, sanitized):
        self.cluster = cluster
        # The sanitizers' build of the helper cannot be static.
        libraries = ["/usr/lib:/lib:ro", "/usr/lib64:/lib64:ro", REPORTS_FOLDER]
        self._volumes = [f"--volume={each}" for each in libraries if sanitized]
        self.engine = cluster.hosts[0].engines[0]
        self.registry = Registry(cluster)
        self.image = self.registry.publish("small:1", 'ENTRYPOINT ["/bin/false"]')

    def options(self, image=None, more=""):
        return (*image_options(self.cluster, image or self.image, more), *self._volumes)

    def run(self, *arguments, image=None, more="", **options):
        return self.cluster.gpurun(*self.options(image, more), *arguments, **options)

    def problems(self, *arguments, image=None, more=""):
        skipped = "--skip-check=gpu.xid,gpu.allreduce,net.name"
        findings = check(self.cluster, *self.options(image, more), skipped, *HOSTS, *arguments)
        return [finding for finding in findings if finding["severity"] != "note"]

    def start(self, *arguments):
        job = Running(self.cluster, *self.options(), *HOSTS, *arguments, *WAIT)
        job.ready(2)
        return job

    def containers(self):
        listing = [self.engine, "ps", "--all", "--format", "{{.Names}}"]
        return [name for host in self.cluster.hosts for name in host.run(listing).stdout.split()]

    def wait_until_clean(self):
        wait_until(lambda: not self.containers(), "the containers to go")
        assert self.cluster.leftovers() == []
        assert self.cluster.leftover_files() == []
