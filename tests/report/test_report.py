import html
import re
import shutil

import polars as pl
import pytest
from helpers import EXAMPLE, REAL, needs_real_data, study
from playwright.sync_api import sync_playwright
from polars.testing import assert_frame_equal

import ezdiffusion as ezd

BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
NUMBER = re.compile(r"(?<![\w.])\d+(?:[.,]\d+)*(?:e[-+]\d+)?")
CITATION = re.compile(r"(?:al\.|Tuerlinckx),? \(?\d{4}")


def written(tmp_path, trials, **options):
    ezd.write_report(trials, tmp_path / "report.html", **options)
    return (tmp_path / "report.html").read_text(encoding="utf-8")


def assert_numbers_come_from_tables(page):
    cells, said = (
        html.unescape(" ".join(re.findall(x, page)))
        for x in (r"<td[^>]*>(.*?)</td>", r'said">(.*?)</')
    )
    assert len(NUMBER.findall(said)) > 8
    assert set(NUMBER.findall(CITATION.sub("", said))) - set(NUMBER.findall(cells)) == set()


@pytest.mark.parametrize(
    ("reading", "options"),
    [
        ({}, {}),
        ({"by": "condition"}, {"covariate": "age", "method": "full"}),
        ({"where": "subject = 'sim01'"}, {"method": "ez2"}),
        ({"max_rt": 0.8}, {"between": "group"}),
    ],
)
def test_every_number_in_a_sentence_is_in_a_table(tmp_path, reading, options):
    assert_numbers_come_from_tables(written(tmp_path, ezd.read(EXAMPLE, **reading), **options))


@needs_real_data
def test_so_it_is_with_real_data(tmp_path):
    assert_numbers_come_from_tables(
        written(tmp_path, ezd.read(REAL / "classic" / "med_dec.csv", subject="id"))
    )


def test_the_report_finds_the_examples_effects(cli):
    said = cli("report", EXAMPLE).err
    assert "Drift (how fast evidence comes in) is lower for condition “hard” than “easy”" in said
    assert "Boundary (caution) is lower for group “younger” than “older”" in said
    assert "--force" in cli("report", EXAMPLE).err


def test_labels_stay_text_and_bad_cells_stop_nothing(tmp_path):
    data = study(subjects=["<script>alert(1)</script>", "{{ 7*7 }}", "日本", "few"])
    data = data.with_columns(pl.col("condition").replace({"easy": r"$\bad{$", "hard": "_<i>"}))
    page = written(tmp_path, ezd.read(data.head(242), by="condition"))
    assert "<script>alert" not in page and "<i>" not in page and "{{ 7*7 }}" in page


@pytest.mark.skipif(not BROWSER, reason="no Chromium is installed")
def test_in_a_browser_tables_sort_and_download_with_no_network(tmp_path):
    trials, problems = ezd.read(EXAMPLE, by="condition"), []
    written(tmp_path, trials)
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=BROWSER).new_page(
            viewport={"width": 390, "height": 800}
        )
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on(
            "request",
            lambda x: x.url.startswith(("file:", "data:", "blob:")) or problems.append(x.url),
        )
        page.goto((tmp_path / "report.html").as_uri())
        table = page.locator("#table-estimates")
        table.get_by_role("columnheader", name="drift").click()
        drifts = [
            float(text.split()[0]) for text in table.locator("td:nth-child(5)").all_inner_texts()
        ]
        with page.expect_download() as download:
            table.get_by_role("button").click()
        saved = pl.read_csv(download.value.path())
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert len(drifts) == 48 and drifts == sorted(drifts)
    assert_frame_equal(saved.drop("flags"), ezd.fit(trials).table.drop("flags"))
    assert problems == []


@pytest.mark.parametrize(
    ("line", "words"),
    [
        *(
            (f"fit --by condition --figure {x}", y)
            for x, y in [
                ("estimates", "drift (s = 0.1)"),
                ("distributions", "RT (seconds)"),
                ("quantile-probability", "RT quantile"),
                ("speed-accuracy", "accuracy"),
                ("agreement", "full"),
            ]
        ),
        ("check", "error speed"),
        ("compare --within condition", "hard"),
        ("select --within condition", "(chosen)"),
        ("simulate --pilot", "evidence (s = 0.1)"),
        ("recover --replications 20 --pilot", "trials"),
        ("power --replications 5 --pilot", "participants"),
    ],
)
def test_each_command_draws_its_figure(cli, tmp_path, line, words):
    assert cli(f"{line} {EXAMPLE} --plot a.svg").code == 0
    assert words in (tmp_path / "a.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(("kind", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_other_formats(cli, tmp_path, kind, start):
    cli(f"fit --plot a.{kind}", EXAMPLE)
    assert (tmp_path / f"a.{kind}").read_bytes().startswith(start)


def test_levels_may_hold_a_dash(cli):
    data = pl.read_csv(EXAMPLE / "*.csv").with_columns(condition="Cue - " + pl.col("condition"))
    data.write_csv("a.csv")
    assert "lower for condition “Cue - hard” than “Cue - easy”" in cli("report a.csv").err
