"""The rendezvous store that gpurun runs for Horovod's Gloo controller."""

import pytest

from cluster.jobs import Running, by_rank, remove_mpi
from modes import UNEVEN, admit_only

PORTS = range(22000, 22016)
# Prints the status and body of the reply, or how the connection ended.
CLIENT = """
import socket, sys
try:
    with socket.create_connection((sys.argv[1], sys.argv[2]), 30) as store:
        store.sendall(sys.stdin.buffer.read())
        head, _, body = store.makefile("rb").read().decode().partition("\\r\\n\\r\\n")
        print(head.split()[1] + " " + body if head else "closed", end="")
except ConnectionRefusedError:
    print("refused", end="")
except ConnectionError:
    print("closed", end="")
"""


class Store:
    def __init__(self, job, address, port):
        self.job = job
        self.address = address
        self.port = port

    def send(self, host, request, address=None):
        command = ["python3", "-IS", "-c", CLIENT, address or self.address, self.port]
        return host.run(command, input=request).stdout

    def ask(self, host, method, path, body="", **options):
        request = f"{method} {path} HTTP/1.1\r\nContent-Length: {len(body)}\r\n\r\n{body}"
        return self.send(host, request, **options)


@pytest.fixture(scope="module")
def cluster(make_module_cluster):
    """qs4 is on the job's network, but not in the job."""
    cluster = make_module_cluster("qs2", "qs3", "qs4")
    cluster.add_network("192.168.70.0/24", "eth1")
    remove_mpi(*cluster.hosts)
    admit_only(cluster["qs2"], f"{PORTS[0]}-{PORTS[-1]}")
    return cluster


@pytest.fixture(scope="module")
def store(cluster):
    options = ("--gloo", "--network-interface", "eth1", "--port-range", f"{PORTS[0]}-{PORTS[-1]}")
    script = "echo at $HOROVOD_GLOO_RENDEZVOUS_ADDR $HOROVOD_GLOO_RENDEZVOUS_PORT; exec sleep 600"
    job = Running(cluster, *UNEVEN, *options, "sh", "-c", script)
    job.wait_for(":at ", 3)
    (line,) = {lines[0] for lines in by_rank(job.stdout).values()}
    yield Store(job, *line.split()[1:])
    assert job.process.poll() is None, f"a request ended the job:\n{job.stderr}"
    job.process.terminate()
    job.wait()


def test_it_listens_on_the_job_s_network_only(cluster, store):
    assert store.address == "192.168.70.2"
    assert int(store.port) in PORTS
    assert store.ask(cluster["qs3"], "GET", "/a/b", address=cluster["qs2"].address) == "refused"
    assert store.ask(cluster["qs2"], "GET", "/a/b", address="127.0.0.1") == "refused"


def test_the_job_s_hosts_share_values_until_every_rank_is_done(cluster, store):
    first, second = cluster["qs2"], cluster["qs3"]
    assert store.ask(second, "GET", "/global/0") == "404 "
    assert store.ask(first, "PUT", "/global/0", "an\0address") == "200 "
    for rank in range(3):
        assert store.ask(second, "GET", "/global/0") == "200 an\0address"
        assert store.ask(second, "DELETE", f"/global/{rank}") == "200 "
    assert store.ask(second, "GET", "/global/0") == "404 "


def test_it_serves_no_other_host(cluster, store):
    assert store.ask(cluster["qs3"], "PUT", "/set/key", "ours") == "200 "
    assert store.ask(cluster["qs4"], "PUT", "/set/key", "theirs") == "closed"
    assert store.ask(cluster["qs4"], "GET", "/set/key") == "closed"
    assert store.ask(cluster["qs3"], "GET", "/set/key") == "200 ours"


def test_a_value_of_the_largest_size_is_kept(cluster, store):
    value = "v" * (1 << 20)
    assert store.ask(cluster["qs3"], "PUT", "/set/large", value) == "200 "
    assert store.ask(cluster["qs3"], "GET", "/set/large") == f"200 {value}"


@pytest.mark.parametrize(
    "request_text, status",
    [
        (f"PUT /set/key HTTP/1.1\r\nContent-Length: {(1 << 20) + 1}\r\n\r\n", "413"),
        ("GET /" + "a" * 5000, "413"),
        ("hello\r\n\r\n", "400"),
        ("POST /set/key HTTP/1.1\r\n\r\n", "405"),
    ],
    ids=["long body", "long head", "not HTTP", "other method"],
)
def test_requests_are_bounded(cluster, store, request_text, status):
    assert store.send(cluster["qs3"], request_text) == f"{status} "
