"""A write that fails keeps the old file, leaves no other, and says why."""

import errno
import os
import subprocess
import sys
from contextlib import contextmanager

import pytest
from helpers import EXAMPLE

import ezdiffusion as ezd

resource = pytest.importorskip("resource")
needs_full_device = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full")

FIT = ["fit", str(EXAMPLE), "--by", "condition"]
TOO_LARGE = r"Cannot write .*: File too large\. Raise the limit"
NO_SPACE = "No space left on device. Free some space"


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def assert_old_file_survives(path, write):
    write(path)
    old = path.read_bytes()
    for room in (0, len(old) // 2):
        with pytest.raises(ezd.InputError, match=TOO_LARGE), files_limited_to(room):
            write(path)
        assert path.read_bytes() == old
        assert list(path.parent.iterdir()) == [path]


def run(arguments, *, unbuffered=False, room=None, **streams):
    def limit():
        if room is not None:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    return subprocess.run(
        [sys.executable, "-B", "-m", "ezdiffusion", *map(str, arguments)],
        env=os.environ | {"PYTHONUNBUFFERED": "1" if unbuffered else ""},
        preexec_fn=limit,
        text=True,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams,
    )


def assert_stopped(done, cause):
    assert done.returncode == 2, done.stderr
    assert cause in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr and "Exception ignored" not in done.stderr


@pytest.fixture(scope="module")
def fit():
    return ezd.fit(ezd.read(EXAMPLE, by="condition"))


@pytest.mark.parametrize("kind", ["csv", "tsv", "xlsx", "parquet", "json"])
def test_tables(fit, tmp_path, kind):
    assert_old_file_survives(tmp_path / f"a.{kind}", lambda path: fit.save(path, force=True))


@pytest.mark.parametrize("kind", ["png", "svg", "pdf"])
def test_figures(fit, tmp_path, kind):
    figure = ezd.plots.speed_accuracy(fit)
    assert_old_file_survives(
        tmp_path / f"a.{kind}", lambda x: ezd.plots.save(figure, x, force=True)
    )


def test_the_report(tmp_path):
    trials = ezd.read(sorted(EXAMPLE.glob("*.csv"))[:3], by="condition")
    assert_old_file_survives(tmp_path / "a.html", lambda x: ezd.write_report(trials, x, force=True))


def test_draws(fit, tmp_path):
    pytest.importorskip("nutpie")
    bayes = ezd.fit_bayes(fit.trials, draws=100, warmup=100, chains=2)
    assert_old_file_survives(tmp_path / "a.nc", lambda path: bayes.save_draws(path, force=True))


@pytest.mark.parametrize("name", ["a.json", "a.xlsx", "recipe.toml"])
def test_the_command_exits_2(tmp_path, name):
    (path := tmp_path / name).write_text("old")
    done = run(["inspect", EXAMPLE, "--out", path, "--force"], room=20)
    assert_stopped(done, f"Cannot write {path}: File too large.")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("code", "remedy"),
    [
        (errno.ENOSPC, "Free some space"),
        (errno.EDQUOT, "Delete some"),
        (errno.EIO, "another place"),
    ],
)
def test_a_disk_that_reports_its_failure_late(fit, tmp_path, monkeypatch, code, remedy):
    def fail(descriptor):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(ezd.InputError, match=f"{os.strerror(code)}.*{remedy}"):
        fit.save(tmp_path / "a.csv")
    assert not list(tmp_path.iterdir())


def test_a_name_that_is_too_long(cli):
    done = cli(f"fit --out {'a' * 300}.csv", EXAMPLE)
    assert done.code == 2 and "Choose a shorter name" in done.err


@needs_full_device
@pytest.mark.parametrize("unbuffered", [False, True])
@pytest.mark.parametrize("arguments", [FIT, ["inspect", EXAMPLE], ["--help"], ["--version"]])
def test_standard_output_is_full(arguments, unbuffered):
    with open("/dev/full", "w") as full:
        assert_stopped(run(arguments, unbuffered=unbuffered, stdout=full), NO_SPACE)


@pytest.mark.parametrize("unbuffered", [False, True])
def test_standard_output_takes_only_a_part(tmp_path, unbuffered):
    with (tmp_path / "a.csv").open("w") as file:
        done = run(FIT, unbuffered=unbuffered, room=1000, stdout=file)
    assert_stopped(done, "Cannot write to standard output: File too large.")


@needs_full_device
def test_a_terminal_that_fails(cli, monkeypatch):
    with open("/dev/full", "w") as full, monkeypatch.context() as patch:
        full.isatty = lambda: True
        patch.setattr(sys, "stdout", full)
        done = cli("fit", EXAMPLE)
    assert done.code == 2 and NO_SPACE in done.err


def test_standard_output_is_closed(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", None)
        done = cli("fit", EXAMPLE)
        assert cli("fit --out a.csv", EXAMPLE).code == 0
    assert done.code == 2 and "it is closed" in done.err


@needs_full_device
def test_standard_error_is_full():
    with open("/dev/full", "w") as full:
        assert run(FIT, stderr=full).returncode == 2


def test_a_reader_that_has_gone_is_no_failure(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        done = run(FIT, stdout=pipe)
        assert done.returncode == 0 and "Error" not in done.stderr
        assert run([*FIT, "--out", tmp_path / "a.csv"], stderr=pipe).returncode == 0
    assert (tmp_path / "a.csv").exists()
