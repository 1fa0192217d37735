"""One seed gives one table, wherever and however a study runs."""

import os
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from distributed import Client, LocalCluster
from helpers import CASES
from polars.testing import assert_frame_equal

import ezdiffusion as ezd

DESIGN = {
    "participants": 20,
    "trials": 100,
    "replications": 1500,
    "method": ["ez", "simple"],
    "seed": 5,
}
OPTIONS = "--participants 20 --trials 100 --replications 1500 --method ez,simple --seed 5"


@pytest.fixture(scope="module")
def expected():
    return ezd.power(**DESIGN, jobs=1).table


def wait_for_progress(checkpoint):
    deadline = time.monotonic() + 180
    while not (checkpoint.exists() and checkpoint.read_bytes().count(b"\n") > 2):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_two_threads(expected):
    assert ezd.power(**DESIGN, jobs=2).table.equals(expected)


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_stopped_run_resumes(cli, tmp_path, expected, stop):
    checkpoint = tmp_path / "a.csv.checkpoint"
    line = [
        sys.executable,
        "-m",
        "ezdiffusion",
        "power",
        *OPTIONS.split(),
        "--jobs",
        "1",
        "--out",
        "a.csv",
    ]
    with subprocess.Popen(
        line,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_for_progress(checkpoint)
        process.send_signal(stop)
        assert b"Traceback" not in process.communicate()[1]
    assert not (tmp_path / "a.csv").exists()
    checkpoint.write_bytes(checkpoint.read_bytes()[:-9])  # as if it died while writing
    cli(f"power {OPTIONS} --out a.csv")
    assert_frame_equal(pl.read_csv("a.csv"), expected)
    assert not checkpoint.exists()


def test_a_cluster_that_loses_a_worker(tmp_path, expected):
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        with Client(cluster, set_as_default=False) as client:
            victim, *_ = client.run(os.getpid).values()
        address, saved = cluster.scheduler_address, tmp_path / "saved"
        with ThreadPoolExecutor(1) as pool:
            study = pool.submit(ezd.power, **DESIGN, scheduler=address, checkpoint=saved)
            wait_for_progress(saved)
            os.kill(victim, signal.SIGKILL)
            assert not study.done()
            found = study.result()
    assert found.table.equals(expected)


def test_a_checkpoint_is_reused_but_never_for_another_study(tmp_path):
    path = tmp_path / "saved"
    first = ezd.recover(trials=50, replications=50, checkpoint=path).table
    size = path.stat().st_size
    assert ezd.recover(trials=50, replications=50, checkpoint=path).table.equals(first)
    assert path.stat().st_size == size
    assert ezd.recover(trials=50, replications=50, checkpoint=path, seed=2).table.equals(
        ezd.recover(trials=50, replications=50, seed=2).table
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a,b\n", "not a checkpoint"),
        ('{"format": "ezdiffusion checkpoint", "version": 3}\n', "Upgrade"),
    ],
)
def test_other_files_are_left_alone(tmp_path, text, words):
    (tmp_path / "a").write_text(text)
    with pytest.raises(ezd.InputError, match=words):
        ezd.recover(checkpoint=tmp_path / "a")
    assert (tmp_path / "a").read_text() == text


@pytest.mark.parametrize("finished", [1, 3])
def test_a_checkpoint_of_version_1_ends_as_it_began(tmp_path, finished):
    lines = (CASES / "version_1.checkpoint").read_text().splitlines(keepends=True)
    path = tmp_path / "saved"
    path.write_text("".join(lines[: 1 + finished]))
    people = ezd.Population.of_2017().changed(scale=0.1, contaminants=0.02)
    design = {"participants": 50, "trials": 100, "replications": 60}
    resumed = ezd.power(people, **design, checkpoint=path)
    assert path.read_text() == "".join(lines)
    assert "earlier release" in " ".join(resumed.notes)
    assert not resumed.table.equals(ezd.power(people, **design).table)


def test_a_full_disk_under_the_checkpoint(tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))

    ezd.power(replications=1)  # so that the kernels are compiled and saved
    line = [sys.executable, "-m", "ezdiffusion", "power", "--checkpoint", tmp_path / "saved"]
    done = subprocess.run(line, preexec_fn=small_disk, capture_output=True, text=True)
    assert done.returncode == 2 and "File too large" in done.stderr
    assert "Traceback" not in done.stderr
