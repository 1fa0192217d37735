import io
import shlex
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

from ezdiffusion.cli import main


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def table(self):
        assert self.code == 0, self.err
        return pl.read_csv(io.StringIO(self.out), infer_schema_length=None)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(line, *paths):
        command, *options = shlex.split(line)
        code = main([command, *map(str, paths), *options])
        return Run(code, *capsys.readouterr())

    return run


@pytest.fixture
def rng():
    return np.random.default_rng(0)
