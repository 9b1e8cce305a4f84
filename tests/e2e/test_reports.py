"""--html and --baseline, and how they get along with --json."""

import json
import re
import signal

import pytest

from cluster.jobs import Running, brief

HOSTS = ["-H", "qs1,qs2,qs3"]
SAVED = json.dumps(
    {"schema": 1, "links": [{"from": "qs1", "to": "qs2", "bits_per_second": 1e6}]}, indent=2
)


@pytest.fixture(scope="module")
def trio(make_module_cluster):
    cluster = make_module_cluster("qs1", "qs2", "qs3")
    for host in cluster.hosts:
        host.set_speed("eth0", 100)
    return cluster


@pytest.fixture
def cluster(trio):
    trio.shape_all(100)
    trio.launcher.run("rm -f *.json *.html")
    return trio


def read(cluster, name):
    return cluster.launcher.path(f"/root/{name}").read_text()


def test_a_slower_run_is_flagged_and_does_not_become_the_baseline(cluster):
    cluster.gpurun("links", *HOSTS, "--json", "last.json", check=True)
    saved = read(cluster, "last.json")
    cluster.shape("qs2", send=60)
    options = ["--baseline", "last.json", "--json", "./last.json", "--html", "links.html"]
    result = cluster.gpurun("links", *HOSTS, *options, check=True)
    assert "qs2 has become slower since the baseline" in result.stdout
    assert re.findall(r"^warning  (\S+)  (\w+)", result.stdout, re.M) == [
        ("links.slow-host", "qs2"),
        ("baseline.host", "qs2"),
    ]
    assert read(cluster, "last.json") == saved
    page = read(cluster, "links.html")
    assert "qs2 has become slower since the baseline" in page
    assert re.findall(r"class='slow' title='(\w+ to \w+)", page) == ["qs2 to qs1", "qs2 to qs3"]
    assert not re.search(r"<script|<link|src=|href=|url\(|://", page)


def test_a_run_that_fails_or_is_stopped_keeps_its_baseline(cluster):
    cluster.launcher.write("/root/last.json", SAVED)
    options = ["--baseline", "last.json", "--json", "last.json"]
    result = cluster.gpurun("links", "-H", "qs1,nowhere", *options)
    assert result.returncode == 1
    assert "last.json is left as it was" in result.stderr
    assert "ignoring --baseline" in cluster.gpurun("check", *HOSTS, *options, check=True).stderr
    run = Running(cluster, "links", *HOSTS, "--verbose", *options)
    run.wait_for("reaching and checking")
    run.signal(signal.SIGKILL)
    run.wait()
    assert read(cluster, "last.json") == SAVED
    assert cluster.leftovers() == []


def test_a_rolling_baseline_starts_itself_and_outlasts_a_run_of_other_hosts(cluster):
    options = ["--baseline", "last.json", "--json", "last.json"]
    first = cluster.gpurun("links", "-H", "qs1,qs2", *options, check=True)
    assert "this run starts it" in first.stderr
    saved = read(cluster, "last.json")
    assert len(json.loads(saved)["links"]) == 2
    other = cluster.gpurun("links", "-H", "qs1,qs3", *options, check=True)
    assert "last.json is left as it was, since this run is slower or lacks" in other.stderr
    assert read(cluster, "last.json") == saved
    cluster.gpurun("links", *HOSTS, *options, check=True)
    assert len(json.loads(read(cluster, "last.json"))["links"]) == 6


def test_a_measurement_is_kept_until_there_is_a_new_one(cluster):
    old = SAVED + "\n" * 100_000
    for name in ("old.json", "old.html"):
        cluster.launcher.write(f"/root/{name}", old)
    arguments = ["links", *HOSTS, "--json", "old.json", "--html", "old.html"]
    run = Running(cluster, *arguments, "--verbose")
    run.wait_for("reaching and checking")
    run.signal(signal.SIGINT)
    assert run.wait() == 128 + signal.SIGINT
    assert read(cluster, "old.json") == read(cluster, "old.html") == old
    cluster.gpurun(*arguments, check=True)
    assert read(cluster, "old.json").endswith("}\n")
    assert read(cluster, "old.html").endswith("</html>\n")


def test_a_baseline_that_windows_saved(cluster):
    cluster.launcher.write("/root/old.json", "\ufeff" + SAVED.replace("\n", "\r\n"))
    result = cluster.gpurun("links", "-H", "qs1,qs2", "--baseline", "old.json", check=True)
    assert "nothing that both runs measured has become slower" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "content", "cause"),
    [
        ("links --baseline absent.json", SAVED, "absent.json: cannot read the file: No such"),
        ("links --baseline old.json", SAVED.replace('"qs2",', '"qs2"'), "old.json:7: not a report"),
        ("links --baseline old.json", SAVED.encode("utf-16"), "old.json: the file is UTF-16"),
        ("bench --baseline old.json", SAVED, "is of `gpurun links`, but this is `gpurun bench`"),
        ("links --baseline old.json --html ./old.json", SAVED, "is also given to --baseline"),
        ("check --html kept.json", SAVED, "is also given to --json"),
        ("check --html old.json", SAVED, "that --html must not overwrite"),
        ("check --html absent/page.html", SAVED, "--html: cannot write absent/page.html"),
    ],
    ids=["absent", "syntax", "utf16", "kind", "as-baseline", "as-json", "foreign", "unwritable"],
)
def test_a_bad_file_is_refused_before_anything_starts(cluster, arguments, content, cause):
    cluster.launcher.write("/root/old.json", content)
    cluster.launcher.write("/root/kept.json", SAVED)
    log = cluster["qs1"].path("/var/log/sshd.log")
    logins = log.read_text().count("Accepted")
    result = cluster.gpurun(*arguments.split(), *HOSTS, "--json", "kept.json")
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
    assert read(cluster, "kept.json") == SAVED
    assert log.read_text().count("Accepted") == logins


@pytest.mark.parametrize("option", ["--json", "--html"])
@pytest.mark.parametrize("path", ["both.json", "-"])
def test_the_healthy_hosts_share_no_file_with_a_report(cluster, option, path):
    result = cluster.gpurun("check", *HOSTS, option, path, "--write-hostfile", path)
    assert (result.returncode, result.stdout) == (2, "")
    assert f"is also given to {option}; --write-hostfile needs a file of its own" in result.stderr


def test_the_page_of_a_check_has_its_findings_as_text(cluster):
    result = cluster.gpurun("check", *HOSTS, "--html", "-", "--workdir", "/<b>&")
    assert result.returncode == 1
    assert result.stdout.startswith("<!DOCTYPE html>")
    assert "no folder /&lt;b&gt;&amp;, or" in result.stdout
    assert "<h2>Links" not in result.stdout


def test_a_benchmark_is_held_against_its_baseline_and_drawn(cluster):
    bench = ["bench", "-H", "qs1,qs2"]
    sizes = ["--", "-b", "128K", "-e", "512K", "-n", "2"]
    cluster.shape_all(200)
    cluster.gpurun(*bench, "--json", "old.json", *sizes, check=True)
    cluster.shape_all(20)
    options = ["--baseline", "old.json", "--strict", "--json", "new.json", "--html", "bench.html"]
    assert cluster.gpurun(*bench, *options, *sizes).returncode == 1
    report = json.loads(read(cluster, "new.json"))
    assert (report["ok"], brief(report["findings"])) == (False, [("error", "baseline.peak", [])])
    page = read(cluster, "bench.html")
    assert re.findall(r"<title>(\d+K) of float sum", page) == ["128K", "256K", "512K"]
    assert "The links allow 0.013 GB/s" in page
