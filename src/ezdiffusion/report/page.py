"""`write_report`: results, figures and prose in one file that needs no network."""

import base64
import gzip
from pathlib import Path
from typing import Any

import jinja2
import polars as pl
from matplotlib.figure import Figure

from ezdiffusion import plots
from ezdiffusion.analysis import contrasts
from ezdiffusion.analysis.comparison import Asked, Comparison
from ezdiffusion.analysis.factors import Names, as_list
from ezdiffusion.analysis.rivals import CRITERIA
from ezdiffusion.base import views
from ezdiffusion.base.messages import Message, for_command_line
from ezdiffusion.base.output import as_csv, check_target, write_file
from ezdiffusion.base.seeds import DEFAULT_SEED
from ezdiffusion.base.shell import split_settings
from ezdiffusion.data.trials import Trials, require_trials
from ezdiffusion.estimation.options import ModelOptions, NumberOrFormula, Objective
from ezdiffusion.models.model import Model
from ezdiffusion.plots.saving import as_image
from ezdiffusion.report import methods, sketches
from ezdiffusion.report.analysis import Analysis, analyse
from ezdiffusion.report.findings import findings
from ezdiffusion.report.threats import threats

MOST_ROWS = 2000  # the page shows this many rows of a table, and its CSV download has them all
PIXELS_PER_INCH = 105
PAGE_SUFFIXES = [".html", ".htm"]


def write_report(
    trials: Trials,
    path: str | Path = "report.html",
    *,
    within: Names = None,
    between: Names = None,
    covariate: Names = None,
    adjust: Names = None,
    method: str | None = None,
    model: str | type[Model] | None = None,
    scale: float | None = None,
    objective: Objective = "likelihood",
    pool_errors: bool = False,
    bootstrap: int | None = None,
    seed: int = DEFAULT_SEED,
    jobs: int | None = None,
    force: bool = False,
    **parameters: NumberOrFormula,
) -> Analysis:
    """Fit, check and test, and write it all as one HTML file.

    If the trials are not split by any condition, they are split by the columns that are
    recognised as conditions or groups.

    Args:
        trials: The result of `read`.
        path: The file to write, ending in .html or .htm.
        within: Conditions that each subject did. By default, all such conditions are tested.
        between: Columns that put subjects into groups. By default, all such conditions are tested.
        covariate: Numbers, one for each subject, to correlate the parameters with.
        adjust: Numbers, one for each subject, to hold constant in the tests.
        method: A method of `fit`, for both the estimates and the tests. The default, "consensus",
            estimates as `fit` does and tests as `compare` does.
        model: As in `fit`. In a conflict task, the default is the best of "ddm", "dmc" and "ssp", unless
            you name a method or a parameter.
        scale: The within-trial noise s at which to report (default 0.1). It is required if you fix
            a drift or a boundary.
        objective: The exact "likelihood", or "quantile" for quantile maximum proportions.
        pool_errors: Take EZ's RT mean and variance from errors too.
        bootstrap: Take intervals from this many resamples of the trials.
        seed: The seed of those resamples.
        jobs: The number of cores to use; by default, all.
        force: Replace a file that exists. A file that was read is never replaced.
        **parameters: For any parameter of the model, a number to fix it, or a formula for what it
            varies with, as in `fit`. The diffusion model has `drift`, `boundary`, `nondecision`,
            `start`, `drift_sd`, `start_range`, `nondecision_range`, `contaminants` and `omissions`.

    Returns:
        An `Analysis`, with the results and the tables that are on the page.

    Raises:
        InputError: If the file exists or cannot be written, an option is unknown or does not suit
            the method, no cell can be estimated, or a factor that you named cannot be tested.

    Examples:
        >>> trials = ezd.read("examples/study", by="condition")
        >>> analysis = ezd.write_report(trials, "report.html", between="group")
        >>> analysis.tables["tests"]["effect"].unique(maintain_order=True).to_list()
        ['group', 'condition', 'group:condition']
    """
    require_trials(trials)
    path = Path(path)
    check_target(path, PAGE_SUFFIXES, force=force, inputs=trials.inputs)
    keywords = {
        "method": method,
        "model": model,
        "scale": scale,
        "objective": objective,
        "pool_errors": pool_errors,
        **parameters,
    }
    analysis = analyse(
        trials,
        ModelOptions.of(keywords),
        Asked(within, between, as_list(covariate), as_list(adjust)),
        bootstrap=bootstrap,
        seed=seed,
        jobs=jobs,
    )
    write_file(path, render(analysis).encode())
    return analysis


def render(analysis: Analysis) -> str:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    options, untypeable = split_settings(analysis.options)
    return templates.get_template("page.html").render(
        analysis=analysis,
        options=options,
        recipe=analysis.recipe.as_toml(report=untypeable),
        findings=findings(analysis),
        threats=for_command_line(threats(analysis)),
        a_check_fails=analysis.checks is not None and analysis.checks.failures() is not None,
        notes_on_tests=for_command_line(_notes_on_tests(analysis)),
        methods=methods.paragraph(analysis),
        references=methods.references(analysis),
        tables=_tables(analysis),
        figures=_figures(analysis),
        sketches=sketches.sketches(analysis.fit),
        sketch_size=f"{sketches.WIDTH} {sketches.HEIGHT}",
    )


def _notes_on_tests(analysis: Analysis) -> list[str]:
    """The notes and warnings on the tests, or else the reason why no test was made."""
    if analysis.tests is None:
        return [analysis.untested]
    # The page says elsewhere which method tested how many subjects, and where the models disagree.
    said_elsewhere = ("estimates_tested", "depends_on_model")
    return [
        note
        for note in analysis.tests.messages()
        if not (isinstance(note, Message) and note.code in said_elsewhere)
    ]


def _tables(analysis: Analysis) -> dict[str, dict[str, Any]]:
    """Each table in the form that page.html needs.

    The page shows only some columns of the estimates and the tests, and only the failed checks.
    """
    shown = {"estimates": analysis.fit.brief()}
    if analysis.checks is not None:
        shown["checks"] = analysis.checks.table.filter(result="fail")
    if analysis.tests:
        shown["tests"] = _brief_tests(analysis.tests)
    if "models" in analysis.tables:
        shown["models"] = analysis.tables["models"].drop(CRITERIA)
    if "contrasts" in analysis.tables:
        shown["contrasts"] = contrasts.brief(analysis.tables["contrasts"])
    return {name: _table(whole, shown.get(name, whole)) for name, whole in analysis.tables.items()}


def _brief_tests(tests: Comparison) -> pl.DataFrame:
    """The columns that a terminal shows, and some more unless they are empty."""
    more = tests.table.select(pl.col("^p_adjusted_(mixed|ez)$"), "p_unflagged", "n_subjects")
    return tests.brief().with_columns(column for column in more if column.count() > 0)


def _table(whole: pl.DataFrame, shown: pl.DataFrame) -> dict[str, Any]:
    download = gzip.compress(as_csv(whole).encode(), compresslevel=6, mtime=0)
    return {
        "columns": [(column.name.replace("_", " "), column.dtype.is_numeric()) for column in shown],
        "rows": [list(map(views.show, row)) for row in shown.head(MOST_ROWS).iter_rows()],
        "hidden": max(shown.height - MOST_ROWS, 0),
        "csv": base64.b64encode(download).decode(),
    }


def _figures(analysis: Analysis) -> dict[str, dict[str, Any]]:
    figures = {
        "estimates": _image(plots.estimates(analysis.fit)),
        "speed": _image(plots.speed_accuracy(analysis.fit)),
        "distributions": _image(plots.distributions(analysis.fit)),
        "quantiles": _image(plots.quantile_probability(analysis.fit)),
    }
    if "agreement" in analysis.tables:
        figures["agreement"] = _image(plots.agreement(analysis.ez, analysis.regularized))
    if "delta" in analysis.tables:
        figures["delta"] = _image(plots.delta(analysis.fit))
        figures["accuracy"] = _image(plots.conditional_accuracy(analysis.fit))
    if analysis.checks is not None:
        figures["checks"] = _image(plots.checks(analysis.checks))
    if "timeouts" in analysis.tables:
        figures["timeouts"] = _image(plots.timeouts(analysis.fit))
    return figures


def _image(figure: Figure) -> dict[str, Any]:
    return {
        "data": base64.b64encode(as_image(figure, "svg")).decode(),
        "width": round(figure.get_figwidth() * PIXELS_PER_INCH),
    }
