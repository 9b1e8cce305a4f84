"""The arguments and variables that ranks get."""

import os
import signal

import pytest
from hypothesis import Phase, example, given, seed, settings
from hypothesis import strategies as st

from cluster.hardware import fit_gpus
from cluster.jobs import by_rank
from modes import MODES, MPIS, UNEVEN, Mode, Recorder, assert_summed, values


@pytest.fixture(scope="module")
def cluster(make_module_cluster):
    return make_module_cluster("qs2", "qs3")


@pytest.fixture(scope="module", params=MODES)
def mode(request, cluster, peers):
    return Mode.named(request.param, cluster, peers)


OF_ONE_MACHINE = ["HOSTNAME", "SSH_AUTH_SOCK", "DISPLAY", "CUDA_VISIBLE_DEVICES", "NCCL_HOSTID"]


def test_what_is_forwarded(mode):
    exported = {
        **dict.fromkeys(["DATA", "NAMED", "REPLACED", "AWS_KEY", "AWS_REGION"], "launcher"),
        **dict.fromkeys([*OF_ONE_MACHINE, "BASH_FUNC_f%%", "_HOROVOD_SECRET_KEY"], "launcher"),
        **dict.fromkeys(["HOME", "RANK", "MASTER_ADDR", "OMPI_COMM_WORLD_SIZE"], "launcher"),
        "LD_LIBRARY_PATH": "/opt/mine",
    }
    options = ["-x", "NAMED", "-x", "REPLACED=a=b", "-x", "EMPTY=", "-x", "DISPLAY"]
    options += ["--withhold", "AWS_*", "-x", "AWS_REGION"]
    ranks = mode.record(*UNEVEN, *options, env=exported)
    assert len(ranks) == 3
    for rank in ranks:
        arrived = {name for name, value in rank.env.items() if value == "launcher"}
        assert arrived == {"DATA", "NAMED", "DISPLAY", "AWS_REGION"}
        assert (rank.env["REPLACED"], rank.env["EMPTY"], rank.env["HOME"]) == ("a=b", "", "/root")
        assert rank.env["LD_LIBRARY_PATH"].split(":")[-1] == "/opt/mine"


@pytest.mark.parametrize("name", ["openmpi4", "no-mpi"])
def test_ranks_on_this_machine_keep_its_variables_but_not_withheld_ones(cluster, peers, name):
    exported = {"CUDA_VISIBLE_DEVICES": "3", "AWS_KEY": "hush"}
    ranks = Mode.named(name, cluster, peers).record(
        "-H", "localhost:1,qs3:1", "--withhold", "AWS_*", env=exported
    )
    assert values(ranks, "CUDA_VISIBLE_DEVICES") == ["3", None]
    assert values(ranks, "AWS_KEY") == [None, None]


def test_no_value_shows_in_a_command_line_or_a_report(mode, cluster):
    names = ["TOKEN", "NAMED", "OMPI_MCA_token", "HYDRA_TOKEN", "NCCL_TOKEN"]
    report = cluster.shared / f"{mode.name}.json"
    job = mode.start(
        *(*UNEVEN, "--verbose", "--json", report, "-x", "NAMED", "-x", "GIVEN=hush"),
        *("sh", "-c", 'test "$TOKEN$GIVEN" = "$NAMED$NAMED" && echo ready $$ && exec sleep 600'),
        env=dict.fromkeys(names, "hush"),
    )
    pids = job.ready(3)
    processes = [each for host in (cluster.launcher, *cluster.hosts) for each in host.processes()]
    cluster["qs3"].run(f"kill -{signal.SIGKILL} {pids[2]}")
    job.wait()
    assert [each for each in processes if "hush" in " ".join(each.argv)] == []
    assert '"error"' in report.read_text()
    assert "hush" not in report.read_text() + job.stderr


AWKWARD = [
    *("", " ", ":", "--", "-np", "-x", "--mca", "btl", "-mca", "-genv", "--help", "--prefix"),
    *("'", '"', '"quoted"', "\\", "\n", "a\r\n", "\t", ";", "*", "~", "#", "=", "a=b,c", "%s"),
    *("$(echo no)", "`echo no`", "$HOME", "() { :; }", "数据", "مرحبا", "\udcff\udcfe", "\x1b[0m"),
]
PIECES = st.one_of(
    st.sampled_from(AWKWARD),
    st.text(st.characters(blacklist_categories=["Cs"], blacklist_characters="\0")),
    st.binary().map(lambda raw: os.fsdecode(raw.replace(b"\0", b""))),
)
# Decoding is what the ranks do, and two pieces' bytes may join into one character.
WORDS = st.lists(PIECES, max_size=3).map(lambda each: os.fsdecode(os.fsencode("".join(each))))


@seed(20240607)
@settings(max_examples=4, deadline=None, database=None, phases=[Phase.explicit, Phase.generate])
@given(words=st.lists(WORDS, min_size=20, max_size=40))
@example(words=[*AWKWARD, "long " * 20_000])
def test_arguments_and_values_arrive_byte_for_byte(mode, words):
    exported = {f"EXPORTED_{index}": word for index, word in enumerate(words)}
    named = {f"GIVEN_{index}": word for index, word in enumerate(words)}
    options = [word for name, value in named.items() for word in ("-x", f"{name}={value}")]
    ranks = mode.record(*UNEVEN, *options, arguments=words, env=exported)
    assert [rank.arguments for rank in ranks] == [words] * 3
    for name, value in {**exported, **named}.items():
        assert values(ranks, name) == [value] * 3


def test_thousands_of_variables_arrive(usual_way):
    many = {f"MANY_{number}": str(number) for number in range(3000)}
    result = usual_way.run("-H", "qs2,qs3", "--mpi-args=-x MANY_2999", "env", env=many, check=True)
    arrived = [
        {line for line in lines if line.startswith("MANY_")}
        for lines in by_rank(result.stdout).values()
    ]
    assert arrived == [{f"{name}={value}" for name, value in many.items()}] * 2
    assert "MANY_" not in result.stderr


def test_a_program_s_name_arrives_too(mode, cluster):
    program = cluster.shared / '-np 2 : $(it\'s) "数"=\n'
    cluster.launcher.write(program, "#!/bin/sh\necho ran\n", mode=0o755)
    assert by_rank(mode.run(*UNEVEN, program, check=True).stdout) == dict.fromkeys(
        range(3), ["ran"]
    )


# GPUs


@pytest.fixture(scope="module")
def with_gpus(make_module_cluster, peers):
    cluster = make_module_cluster("qs2", "qs3", "qs4")
    for host, count in zip(cluster.hosts, (1, 2, 3)):
        fit_gpus(host, count)
    return Mode.named("openmpi4", cluster, peers)


def places(ranks):
    return [(rank.host, rank.env.get("CUDA_VISIBLE_DEVICES")) for rank in ranks]


def test_gpus_are_chosen_for_each_host_and_hosts_left_out(with_gpus):
    ranks = with_gpus.record("-H", "qs[2-4]", "--exclude", "qs2", "--gpus", "qs4:0,2")
    assert places(ranks) == [("qs3", None)] * 2 + [("qs4", "0,2")] * 2
    assert values(ranks[2:], "CUDA_DEVICE_ORDER") == ["PCI_BUS_ID"] * 2


def test_gpus_are_chosen_in_gpurun_ini(with_gpus):
    text = "hosts = qs3, qs4\ngpus = 1\n[host qs4]\ngpus = 2,0\n"
    config = with_gpus.cluster.launcher.write("/root/gpus.ini", text)
    assert places(with_gpus.record("--config", config)) == [("qs3", "1")] + [("qs4", "2,0")] * 2


def test_ranks_share_gpus_with_a_warning(with_gpus):
    recorder = Recorder(with_gpus.cluster)
    options = ("-H", "qs2,qs4", "--gpus", "qs4:2,1", "--ranks-per-gpu", "2")
    result = with_gpus.run(*options, *recorder.command, check=True)
    ranks = recorder.ranks()
    assert places(ranks) == [("qs2", "0")] * 2 + [("qs4", "2")] * 2 + [("qs4", "1")] * 2
    assert len(set(values(ranks, "NCCL_HOSTID"))) == 6
    assert "NCCL itself wants one rank a GPU" in result.stderr


# Schedulers

SLURM = {
    "SLURM_JOB_NODELIST": "qs[2-3]",
    "SLURM_NODELIST": "qs[2-3]",
    "SLURM_JOB_ID": "7",
    "SLURM_JOBID": "7",
    "SLURM_TASKS_PER_NODE": "1(x2)",
    "SLURM_JOB_CPUS_PER_NODE": "64(x2)",
    "SLURM_NNODES": "2",
    "SLURM_NTASKS": "2",
    "SLURM_PROCID": "0",
}
PBS = {"PBS_NODEFILE": "/root/nodes", "PBS_JOBID": "7.pbs", "PBS_ENVIRONMENT": "PBS_BATCH"}
LSF = {"LSB_MCPU_HOSTS": "qs2 64 qs3 64", "LSB_JOBID": "7"}


@pytest.mark.parametrize("name", MPIS)
@pytest.mark.parametrize("allocation", [SLURM, PBS, LSF], ids=["slurm", "pbs", "lsf"])
def test_an_allocation_gives_the_hosts_and_does_not_mislead_mpi(with_gpus, peers, allocation, name):
    cluster = with_gpus.cluster
    cluster.launcher.write("/root/nodes", "qs2\n" * 4 + "qs3\n" * 4)
    mode = Mode.named(name, cluster, peers)
    assert_summed(mode.run(mode.sum_program, env=allocation))


def test_ranks_know_their_allocation_but_not_the_batch_script_s_place_in_it(with_gpus):
    ranks = with_gpus.record("-H", "qs4:2", env=SLURM)
    assert [rank.host for rank in ranks] == ["qs4"] * 2
    assert values(ranks, "SLURM_JOB_ID") == ["7"] * 2
    assert values(ranks, "SLURM_PROCID") == [None] * 2
