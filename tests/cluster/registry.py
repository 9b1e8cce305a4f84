"""A real image registry on the launching machine, which the hosts' engines trust."""

from . import engines, image
from .waiting import wait_until

_CONFIG = """\
version: 0.1
storage: {{filesystem: {{rootdirectory: /var/lib/registry}}}}
http: {{addr: "{address}"}}
"""
_LOGIN = "auth: {htpasswd: {realm: test, path: /var/lib/registry/htpasswd}}\n"


class Registry:
    def __init__(self, cluster):
        self._cluster = cluster
        self._server = None
        self.address = f"{cluster.launcher.address}:5000"
        self.restart()

    def restart(self, needs_login=False):
        machine = self._cluster.launcher
        if self._server:
            self._server.kill()
            self._server.wait()
        config = _CONFIG.format(address=self.address) + _LOGIN * needs_login
        machine.write("/etc/registry.yml", config)
        log = machine.path(machine.write("/var/log/registry.log", ""))
        serve = f"exec {engines.program('docker-registry')} serve /etc/registry.yml"
        with machine.starting_services():
            self._server = machine.popen(f"{serve} >/var/log/registry.log 2>&1")
            wait_until(lambda: "listening on" in log.read_text(), "the registry")

    def publish(self, name, *changes, extra=b""):
        """Pushes a BusyBox image with these Dockerfile lines, which no host then has."""
        host, whole = self._cluster.hosts[0], f"{self.address}/{name}"
        engine = host.engines[0]
        options = [f"--change={change}" for change in changes]
        host.run([engine, "import", *options, "-", whole], input=image.busybox(extra))
        host.run([engine, "push", whole])
        host.run([engine, "rmi", whole])
        return whole
