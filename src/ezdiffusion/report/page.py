"""`write_report`: results, figures and prose in one file that needs no network."""

import base64
import gzip
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import polars as pl
from matplotlib.figure import Figure

from ezdiffusion import plots
from ezdiffusion.analysis.factors import Names
from ezdiffusion.base import views
from ezdiffusion.base.output import as_csv, check_target, write_file
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.base.shell import split_settings
from ezdiffusion.data.trials import Trials, require_trials
from ezdiffusion.estimation.fit import Fit
from ezdiffusion.estimation.options import ModelOptions
from ezdiffusion.estimation.prediction import histograms
from ezdiffusion.plots.style import as_image
from ezdiffusion.report import sentences
from ezdiffusion.report.analysis import Analysis, analyse

MOST_ROWS = 2000  # on the page; the download has them all
SKETCH_WIDTH, SKETCH_HEIGHT = 200, 90


def write_report(
    trials: Trials,
    path: str | Path = "report.html",
    *,
    within: Names = None,
    between: Names = None,
    covariate: Names = None,
    bootstrap: int | None = None,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    force: bool = False,
    **model: Any,
) -> Analysis:
    """Fit, check and test, and write it all as HTML. Keywords are those of `fit` and `compare`.

    Trials that are not split by any condition are split by the columns that plainly are ones.
    """
    require_trials(trials)
    check_target(path := Path(path), [".html", ".htm"], force=force, inputs=trials.inputs)
    analysis = analyse(
        trials, ModelOptions.of(model), within, between, covariate, bootstrap, seed, jobs
    )
    write_file(path, render(analysis).encode())
    return analysis


def render(analysis: Analysis) -> str:
    fit = analysis.fit
    shown = {"estimates": fit.brief(), "checks": analysis.tables["checks"].filter(result="fail")}
    if analysis.tests:
        extra = analysis.tests.table.select("difference", "p_unflagged", "n_subjects")
        shown["tests"] = analysis.tests.brief().with_columns(x for x in extra if x.count())
    figures = {
        "estimates": plots.estimates(fit),
        "speed": plots.speed_accuracy(fit),
        "checks": plots.checks(analysis.checks),
        "agreement": plots.agreement(analysis.ez, analysis.regularized),
        "distributions": plots.distributions(fit),
        "quantiles": plots.quantile_probability(fit),
    }
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    options, untypeable = split_settings(analysis.options)
    return pages.get_template("page.html").render(
        analysis=analysis,
        options=options,
        recipe=analysis.recipe.as_toml(report=untypeable),
        findings=list(sentences.findings(analysis)),
        threats=list(sentences.threats(analysis)),
        methods=sentences.methods(analysis),
        references=sentences.references(analysis),
        tables={
            name: _table(table, shown.get(name, table)) for name, table in analysis.tables.items()
        },
        figures={name: _image(figure) for name, figure in figures.items()},
        sketches=_sketches(fit),
    )


def _table(whole: pl.DataFrame, shown: pl.DataFrame) -> dict[str, Any]:
    return {
        "columns": [(column.name.replace("_", " "), column.dtype.is_numeric()) for column in shown],
        "rows": [list(map(views.show, row)) for row in shown.head(MOST_ROWS).iter_rows()],
        "hidden": max(shown.height - MOST_ROWS, 0),
        "csv": base64.b64encode(gzip.compress(as_csv(whole).encode(), 6, mtime=0)).decode(),
    }


def _image(figure: Figure) -> dict[str, Any]:
    return {
        "data": base64.b64encode(as_image(figure, "svg")).decode(),
        "width": round(figure.get_figwidth() * 105),
    }


def _sketches(fit: Fit) -> list[dict[str, Any]]:
    """Each subject's RTs under the model, as bare outlines: a figure each would be far too slow."""
    sample, sketches = fit.sample, []
    subject = sample.group_cells(["subject"])
    for cells in np.split(np.arange(len(sample)), np.flatnonzero(np.diff(subject)) + 1):
        rt = sample.rt[sample.offsets[cells[0]] : sample.offsets[cells[-1] + 1]]
        edges = np.linspace(0, np.quantile(rt, 0.99) if len(rt) else 1, 25)
        observed, predicted, times = histograms(fit.spec.model, sample, fit.estimates, cells, edges)
        below, above = np.maximum(observed.max(axis=1), predicted.max(axis=1)) + 1e-9
        heights = np.array([[1], [-1]]) * (SKETCH_HEIGHT - 2) / (above + below)
        base = 1 - above * heights[1, 0]
        bars = np.pad(np.repeat(observed, 2, axis=1), ((0, 0), (1, 1)))
        outlines = [
            " ".join(
                f"{x:.0f},{y:.1f}"
                for x, y in zip(along / edges[-1] * SKETCH_WIDTH, line, strict=True)
            )
            for along, lines in ((np.repeat(edges, 2), bars), (times[::2], predicted[:, ::2]))
            for line in base + lines * heights
        ]
        sketches.append(
            {
                "subject": sample.cells["subject"][int(cells[0])],
                "end": f"{edges[-1]:.2g}",
                "outlines": outlines,
            }
        )
    return sketches
