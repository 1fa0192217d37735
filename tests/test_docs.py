"""The manual's examples run. Blocks marked `text` are the only ones that do not."""

import re
import runpy
import shutil

import pytest
from helpers import ROOT

from ezdiffusion.reading.recipe import load_recipe

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(sh|python|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [x for x in PAGES if BLOCK.search(x.read_text("utf-8"))], ids=lambda x: x.name
)
def test_examples(cli, tmp_path, page):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for kind, text in BLOCK.findall(page.read_text("utf-8")):
        (tmp_path / "block").write_text(text, "utf-8")
        if kind == "python":
            runpy.run_path(str(tmp_path / "block"))
        elif kind == "toml":
            assert load_recipe(tmp_path / "block").rt
        else:
            for line in text.splitlines():
                run = cli(re.sub(r"^(ezdiffusion|python3 run.py) ", "", line))
                assert run.code == 0, f"{line}\n{run.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda x: x.name)
def test_links(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text("utf-8"))
    assert [x for x in targets if not (page.parent / x).exists()] == []
