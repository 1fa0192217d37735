"""run.py installs an extra only when a command needs it. The commands are real, but pip is not."""

import gzip
import importlib.util
import subprocess
import sys
from types import SimpleNamespace

import pandas as pd
import pyreadstat
import pytest
from helpers import ROOT, study

MODULES = {"bayes": "nutpie", "cluster": "distributed", "spss": "pyreadstat"}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """run.py, in an environment where an extra cannot be imported until pip has been asked for it."""
    spec = importlib.util.spec_from_file_location("run", ROOT / "run.py")
    script = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)
    script.ROOT = script.HOME = tmp_path
    script.installed, script.broken = [], []
    (tmp_path / "pyproject.toml").write_text("first")
    monkeypatch.chdir(tmp_path)

    def pip(command, **_):
        script.installed.append(str(command[-1]).removeprefix(str(tmp_path)).strip("[]") or "base")
        return SimpleNamespace(returncode=0)

    def ezdiffusion(command, **options):
        absent = [
            module
            for extra, module in MODULES.items()
            if extra not in script.installed or extra in script.broken
        ]
        code = (
            f"import sys; sys.modules.update(dict.fromkeys({absent})); "
            "from ezdiffusion.cli import main; sys.exit(main())"
        )
        return subprocess.call([sys.executable, "-c", code, *command[1:]], **options)

    script.venv = SimpleNamespace(create=lambda *_, **__: None)
    script.subprocess = SimpleNamespace(run=pip, call=ezdiffusion)
    return script


@pytest.fixture
def files(tmp_path):
    """A folder with one subject in a text file, and one in a gzipped SPSS file."""
    (tmp_path / "data").mkdir()
    study(subjects=["first"]).write_csv(tmp_path / "data" / "first.csv")
    frame = pd.DataFrame(study(subjects=["second"]).to_dict(as_series=False))
    pyreadstat.write_sav(frame, tmp_path / "second.sav")
    packed = gzip.compress((tmp_path / "second.sav").read_bytes())
    (tmp_path / "data" / "second.sav.gz").write_bytes(packed)


@pytest.mark.usefixtures("files")
def test_an_ordinary_command_or_a_mistake_installs_no_extra(run):
    assert run.main(["fit", "data/first.csv"]) == 0
    assert run.main(["fit", "absent.sav"]) == 2
    assert run.installed == ["base"]


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize("name", ["second.sav", "data", "data/*.gz"])
def test_an_spss_file_brings_its_extra_however_it_is_named(run, capfd, name):
    assert run.main(["fit", name]) == 0
    out, err = capfd.readouterr()
    assert run.installed == ["base", "spss"]
    assert "second" in out and "Error" not in err


@pytest.mark.usefixtures("files")
def test_one_command_may_need_two_extras(run, capfd):
    assert run.main(["bayes", "second.sav", "--rt", "absent"]) == 2
    assert run.installed == ["base", "bayes", "spss"]
    assert capfd.readouterr().err.count("Error") == 1


def test_an_extra_that_does_not_load_is_installed_only_once(run):
    run.broken.append("cluster")
    with pytest.raises(SystemExit, match="cluster extra is installed but does not load"):
        run.main(["power", "--scheduler", "never contacted"])
    assert run.installed == ["base", "cluster"]


def test_extras_are_kept_up_to_date(run, tmp_path):
    run.install("spss")
    (tmp_path / "pyproject.toml").write_text("second")
    assert run.main(["--version"]) == 0
    assert run.installed == ["spss", "base", "spss"]


def test_the_whole_suite_is_followed_by_its_part_in_checked_mode(run, monkeypatch):
    monkeypatch.delenv("EZDIFFUSION_CHECKED", raising=False)
    calls = []

    def call(command, env, **_):
        calls.append((command[1:], env.get("EZDIFFUSION_CHECKED")))
        return 0

    run.subprocess.call = call
    assert run.main(["test"]) == 0
    assert calls == [(["-n", "auto"], None), (["-m", "checked"], "1")]
