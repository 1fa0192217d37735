import html
import re
import shutil
from itertools import product

import numpy as np
import polars as pl
import pytest
from helpers import EXAMPLE, REAL, needs_real_data, study
from nine_parameters import Lognormal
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
    cells = html.unescape(" ".join(re.findall(r"<td[^>]*>(.*?)</td>", page)))
    said = html.unescape(" ".join(re.findall(r'said">(.*?)</', page)))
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
    trials = ezd.read(EXAMPLE, by="condition")
    problems = []
    addresses = []
    written(tmp_path, trials)
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=BROWSER).new_page(
            viewport={"width": 390, "height": 800}
        )
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda request: addresses.append(request.url))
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
    assert [x for x in addresses if not x.startswith(("file:", "data:", "blob:"))] == []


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


def test_the_name_of_a_factor_may_hold_a_colon(cli):
    data = pl.read_csv(EXAMPLE / "*.csv")
    data = data.with_columns(rt=pl.col("rt") + pl.col("age") * 25)  # so that age has an effect
    data.write_csv("plain.csv")
    names = {"condition": "cue:type", "group": "age:group", "age": "age:years"}
    data.rename(names).write_csv("colons.csv")
    plain = cli("report plain.csv --out a.html --within condition --between group --covariate age")
    colons = cli(
        "report colons.csv --out b.html --within cue:type --between age:group --covariate age:years"
    )
    assert "rises with age:years:" in colons.err
    assert "age:group × cue:type" in colons.err
    renamed = re.sub(r"\b(condition|group|age)\b", lambda match: names[match[0]], plain.err)
    assert findings_in(colons.err) == findings_in(renamed)


def findings_in(printed):
    """The lines between the notes on the reading and the name of the file."""
    return printed.partition("\n\n")[2].splitlines()[:-1]


@pytest.fixture(scope="module")
def biased_with_slow_errors():
    """Trials that fail both the check of error speed and that of start bias."""
    parts = []
    for seed, (subject, stimulus) in enumerate(product(["a", "b"], ["left", "right"])):
        drift = 1.5 if stimulus == "right" else -1.5
        model = ezd.Diffusion(drift, 1.5, 0.3, start=0.65, drift_sd=1.5, scale=1)
        rt, upper = model.simulate(1000, seed=seed)
        part = pl.DataFrame({"rt": rt, "response": np.where(upper, "right", "left")})
        parts.append(part.with_columns(subject=pl.lit(subject), stimulus=pl.lit(stimulus)))
    return pl.concat(parts)


NO_VARIABILITY = {"drift_sd": 0, "start_range": 0, "nondecision_range": 0}


OTHER_METHOD = "--method regularized and --method mixed"
ADVICE = [OTHER_METHOD, "Use --method ez2", "--drift-sd", "Add --upper", "Estimate it: --start"]


@pytest.mark.parametrize(
    ("upper", "options", "expected"),
    [
        (None, {}, [OTHER_METHOD, "Use --method ez2"]),
        ("right", {"method": "ez2"}, [OTHER_METHOD]),
        ("right", {"method": "simple"}, ["--drift-sd"]),
        (None, {"method": "regularized"}, ["Add --upper"]),
        ("right", {"method": "full"}, []),
        (
            "right",
            {"method": "full", "start": 0.5, **NO_VARIABILITY},
            ["--drift-sd", "Estimate it: --start"],
        ),
    ],
)
def test_advice_fits_the_method_in_use(tmp_path, biased_with_slow_errors, upper, options, expected):
    trials = ezd.read(
        biased_with_slow_errors, correct="response = stimulus", response="response", upper=upper
    )
    failed = ezd.check(trials).table.filter(result_bonferroni="fail")
    assert {"error speed", "start bias"} <= set(failed["check"])
    page = written(tmp_path, trials, **options)
    assert [advice for advice in ADVICE if advice in page] == expected
    assert "no check fails" not in page


def test_the_page_names_options_as_they_are_typed(tmp_path):
    text = html.unescape(written(tmp_path, ezd.read(study().drop("condition"))))
    assert "Name what to test, with --within" in text
    assert "within=" not in text


def test_a_box_shows_the_quartiles_and_whiskers_of_its_row():
    result = ezd.recover(trials=50, replications=20)
    row = result.boxes.row(0, named=True)
    panel = ezd.plots.recovery(result).axes[0]
    (box,) = panel.patches
    assert set(box.get_path().vertices[:, 1]) == {row["q25"], row["q75"]}
    heights = {y for line in panel.lines for y in line.get_ydata()}
    columns = ["whisker_low", "q25", "median", "q75", "whisker_high", "truth"]
    assert heights == {row[name] for name in columns}


def test_only_a_diffusion_process_has_paths_to_draw():
    values = {parameter.name: 0.5 for parameter in Lognormal.parameters}
    with pytest.raises(ezd.InputError, match=r"only for a diffusion process.*Lognormal"):
        ezd.plots.process(Lognormal(**values, scale=1))


@pytest.mark.parametrize("name", ["checks", "ranking", "recovery", "power"])
def test_a_figure_refuses_the_wrong_result(name):
    with pytest.raises(ezd.InputError, match="not a Fit"):
        getattr(ezd.plots, name)(ezd.fit(ezd.read(study())))


def test_the_notes_on_the_tests_do_not_repeat_the_method(tmp_path):
    page = written(tmp_path, ezd.read(study(), by="condition"))
    assert "flagged cell" in page
    assert "Tests on the ez estimates" not in page


@pytest.mark.parametrize(
    ("reading", "method", "said"),
    [
        (
            {"deadline": 1.5},
            "ez",
            "was 1.5 s. The equations were solved for the distribution of RTs up to the deadline",
        ),
        ({"deadline": 1.5}, "simple", "was 1.5 s. A time-out entered the likelihood"),
        ({"min_rt": 0.25, "max_rt": 1.25}, "simple", "RTs above 0.25 s and up to 1.25 s"),
    ],
)
def test_the_methods_say_how_a_deadline_was_allowed_for(tmp_path, reading, method, said):
    table = ezd.simulate(ezd.Population.of_2017(), participants=8, deadline=1.5, seed=1).table
    trials = ezd.read(table.with_columns(condition=pl.int_range(pl.len()) % 2), **reading)
    page = written(tmp_path, trials, method=method)
    assert said in page
    is_counted = "deadline" in reading
    assert ('id="table-timeouts"' in page) == is_counted
    assert ("dropped: no response" in page) != is_counted
    assert_numbers_come_from_tables(page)


@pytest.mark.parametrize("deadline", [None, "none"])
def test_a_go_no_go_report_has_no_ez(tmp_path, deadline):
    row = np.arange(4000)
    is_go = row % 4 > 0
    rt, upper = ezd.Diffusion(np.where(is_go, 2.5, -1.5), 1.2, 0.3, scale=1).simulate(seed=1)
    columns = {"subject": row // 800, "kind": np.where(is_go, "go", "nogo"), "rt": rt * upper}
    page = written(tmp_path, ezd.read(pl.DataFrame(columns), deadline=deadline))
    assert "false alarms" in page and "A withheld response entered the likelihood" in page
    assert 'id="checks"' not in page and "Wagenmakers" not in page
    assert_numbers_come_from_tables(page)
