from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ezdiffusion.analysis.factors import as_list
from ezdiffusion.base.errors import require_choice
from ezdiffusion.base.messages import Message, as_warning
from ezdiffusion.cli.options import (
    COMPUTING,
    FITTING,
    READING,
    Adjust,
    Between,
    Computing,
    Covariate,
    Files,
    Fitting,
    Output,
    Reading,
    Within,
    say,
)
from ezdiffusion.models.catalogue import ALL_PARAMETERS
from ezdiffusion.reading.recipe import load_report_options
from ezdiffusion.report.findings import findings
from ezdiffusion.report.page import PAGE_SUFFIXES, write_report
from ezdiffusion.report.threats import threats

# A recipe's [report] section may set these options, because their values (column names and
# formulas) may contain characters that cannot be typed in a shell.
TEXT_OPTIONS = ("within", "between", "covariate", "adjust", *ALL_PARAMETERS.names)


def command(
    files: Files,
    /,
    *,
    out: Path = Path("report.html"),
    force: bool = False,
    within: Within = None,
    between: Between = None,
    covariate: Covariate = None,
    adjust: Adjust = None,
    bootstrap: int | None = None,
    reading: Reading = READING,
    fitting: Fitting = FITTING,
    computing: Computing = COMPUTING,
) -> None:
    """
    Args:
        out: The HTML file to write.
        force: Replace a file that exists.
        bootstrap: Take intervals from this many resamples of the trials.
    """
    Output(out=out, force=force).check(reading.inputs(files), PAGE_SUFFIXES)
    options: dict[str, Any] = {
        "within": within,
        "between": between,
        "covariate": covariate,
        "adjust": adjust,
        **asdict(fitting),
    }
    if reading.recipe:
        options = _filled_from_recipe(options, reading.recipe)
    fitting = replace(fitting, **{name: options[name] for name in asdict(fitting)})
    is_tied = fitting.options().has_formula
    trials = reading.load(files, as_list(options["within"]), split_plainly=not is_tied)
    analysis = write_report(
        trials,
        out,
        bootstrap=bootstrap,
        seed=computing.seed,
        jobs=computing.jobs,
        force=force,
        **options,
    )
    say([*analysis.fit.trials.notes, "", *findings(analysis)])
    say(map(as_warning, threats(analysis)))
    say([Message("wrote_report", "Wrote {path}. Open it in a browser.", path=out)])


def _filled_from_recipe(typed: dict[str, Any], recipe: Path) -> dict[str, Any]:
    """The options, with the values of the recipe's [report] section for any that were not typed."""
    options = dict(typed)
    key_description = Message("report_key", "In the recipe {path}, a key of [report]", path=recipe)
    for name, value in load_report_options(recipe).items():
        require_choice(key_description, name, TEXT_OPTIONS)
        if options[name] is None:
            options[name] = value
    return options
