"""Every kind of long work reports its progress to `watch`, and can be cancelled."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import EXAMPLE

import ezdiffusion as ezd
from ezdiffusion.base import terminal
from ezdiffusion.base.parallel import map_on_threads
from ezdiffusion.base.watching import progress
from ezdiffusion.estimation.bayes import sampler

HIDE_CURSOR = "\x1b[?25l"
SHOW_CURSOR = "\x1b[?25h"
MODEL = {"drift": 2, "boundary": 1, "nondecision": 0.3, "scale": 1}
STUDY = {"participants": 20, "trials": 100, "replications": 300}
WORK = {
    "read": ("Reading", lambda _: ezd.read(EXAMPLE)),
    "fit": ("Fitting", lambda x: ezd.fit(x, "full", jobs=2)),
    "bootstrap": ("Resampling", lambda x: ezd.fit(x, bootstrap=20, jobs=2)),
    "select": ("Fitting", lambda x: ezd.select(x, within="condition")),
    "reliability": ("Splitting", lambda x: ezd.reliability(x, repeats=3)),
    "bayes": ("Sampling", lambda x: ezd.fit_bayes(x, draws=30, warmup=30, chains=2)),
    "model": ("Simulating", lambda _: ezd.Diffusion(**MODEL).simulate(50_000, jobs=2)),
    "simulate": ("Simulating", lambda _: ezd.simulate(ezd.Population(**MODEL), trials=300_000)),
    "recover": ("Simulating", lambda _: ezd.recover(trials=[50, 60, 70], replications=20)),
    "power": ("Simulating", lambda _: ezd.power(**STUDY, jobs=1)),
}


@pytest.fixture(scope="module")
def trials():
    return ezd.read(EXAMPLE, by="condition", where="age < 24")


@pytest.fixture
def no_delay(monkeypatch):
    monkeypatch.setattr(terminal, "SECONDS_BEFORE_BAR", 0)
    monkeypatch.setattr(terminal, "SECONDS_BETWEEN_LINES", 0)


@pytest.mark.usefixtures("no_delay")
@pytest.mark.parametrize("name", WORK)
def test_progress_rises_from_nothing_to_the_total(trials, capsys, name):
    task, work = WORK[name]
    reports = []
    threads = set()

    def record(report):
        reports.append(report)
        threads.add(threading.current_thread())

    with ezd.watch(progress=record):
        work(trials)
    assert task in {x.task for x in reports}
    for each in {x.task for x in reports}:
        done = [x.done for x in reports if x.task == each]
        assert done == sorted(done) and done[0] == 0
        assert {x.total for x in reports if x.task == each} == {done[-1]}
    assert threads == {threading.current_thread()}
    assert "parts done" not in capsys.readouterr().err


@pytest.mark.parametrize("name", WORK)
def test_work_stops_once_it_is_cancelled(trials, name):
    _, work = WORK[name]
    reports = []
    watching = ezd.watch(progress=reports.append, cancelled=lambda: len(reports) >= 2)
    with watching, pytest.raises(ezd.Cancelled):
        work(trials)
    assert len(reports) == 2


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_cancelled_study_keeps_its_checkpoint_and_resumes(tmp_path, jobs):
    saved = tmp_path / "saved"
    reports = []
    watching = ezd.watch(progress=reports.append, cancelled=lambda: reports[-1].done == 2)
    with watching, pytest.raises(ezd.Cancelled):
        ezd.power(**STUDY, jobs=jobs, checkpoint=saved)
    total = reports[-1].total
    with ezd.watch(progress=reports.append):
        resumed = ezd.power(**STUDY, jobs=jobs, checkpoint=saved)
    assert reports[-1].total == total - 2
    assert resumed.table.equals(ezd.power(**STUDY).table)


@pytest.mark.parametrize("stop", [ezd.Cancelled, KeyboardInterrupt])
def test_the_sampler_is_stopped_in_mid_run(stop):
    reports = []

    def record(report):
        reports.append(report)
        if report.done > 0:
            raise stop

    def density():
        return lambda x: (-(x @ x) / 2, -x)

    with ezd.watch(progress=record), pytest.raises(stop):
        sampler.sample(density, np.zeros(2), draws=1_000_000, warmup=50, chains=2, seed=1, cores=2)
    assert 0 < reports[-1].done < reports[-1].total


def test_a_loop_within_a_worker_thread_is_cancelled_but_reports_nothing():
    stop = threading.Event()
    reports = []

    def work(_):
        for _ in progress(range(5), 5, "Inner"):
            stop.set()
        return "finished"

    with ezd.watch(progress=reports.append, cancelled=stop.is_set), pytest.raises(ezd.Cancelled):
        next(map_on_threads(work, range(9), 2, "Outer"))
    assert reports == [ezd.Progress("Outer", 0, 9)]


def test_a_watch_concerns_only_its_own_block_and_thread():
    def work():
        return list(map_on_threads(abs, [-1, -2, -3], 2))

    with ezd.watch(cancelled=lambda: True), ThreadPoolExecutor(1) as pool:
        assert pool.submit(work).result() == [1, 2, 3]
        with ezd.watch(cancelled=lambda: False), pytest.raises(ezd.Cancelled):
            work()
    assert work() == [1, 2, 3]


def test_what_is_not_a_function_is_refused():
    with pytest.raises(ezd.InputError, match="cancelled= takes a function, not False"):
        ezd.watch(cancelled=False).__enter__()


@pytest.mark.usefixtures("no_delay")
def test_a_log_gets_lines(capsys):
    with ezd.watch(cancelled=lambda: False):
        assert list(progress("ab", 2, "Fitting")) == ["a", "b"]
    assert capsys.readouterr().err.splitlines()[-1] == "Fitting: 2 of 2 parts done."


@pytest.mark.usefixtures("no_delay")
def test_a_terminal_gets_a_bar_and_gets_its_cursor_back(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    seen = []
    with ezd.watch(cancelled=lambda: len(seen) == 2), pytest.raises(ezd.Cancelled):
        seen.extend(progress("abcd", 4, "Fitting"))
    shown = capsys.readouterr().err
    assert "Fitting" in shown and "50%" in shown and "parts done" not in shown
    assert shown.count(HIDE_CURSOR) == shown.count(SHOW_CURSOR) == 1


def test_the_notice_of_compiling_is_a_message(tmp_path):
    code = (
        "import ezdiffusion as ezd\n"
        "with ezd.watch(message=lambda message: print(message.code)):\n"
        "    ezd.Diffusion(1, 1, 0.3, scale=1).simulate(50_000, jobs=2)"
    )
    fresh = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", code], env=fresh, capture_output=True, text=True)
    assert done.stdout == "compiling\n" and "Compiling" not in done.stderr
