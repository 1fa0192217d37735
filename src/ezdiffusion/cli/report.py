from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ezdiffusion.analysis.factors import as_list
from ezdiffusion.base.errors import require_choice
from ezdiffusion.cli.options import (
    COMPUTING,
    FITTING,
    READING,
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
from ezdiffusion.report import sentences
from ezdiffusion.report.page import write_report

TEXT_OPTIONS = ("within", "between", "covariate", *ALL_PARAMETERS.names)


def command(
    files: Files,
    /,
    *,
    out: Path = Path("report.html"),
    force: bool = False,
    within: Within = None,
    between: Between = None,
    covariate: Covariate = None,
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
    Output(out=out, force=force).check(reading.inputs(files), [".html", ".htm"])
    options: dict[str, Any] = {"within": within, "between": between, "covariate": covariate}
    options |= asdict(fitting)
    if reading.recipe:
        for name, value in load_report_options(reading.recipe).items():
            require_choice(f"In the recipe {reading.recipe}, a key of [report]", name, TEXT_OPTIONS)
            options[name] = value if options[name] is None else options[name]
    fitting = replace(fitting, **{name: options[name] for name in asdict(fitting)})
    is_tied = fitting.options().spec().tied
    trials = reading.load(files, as_list(options["within"]), split_plainly=not is_tied)
    analysis = write_report(
        trials, out, bootstrap=bootstrap, force=force, **options, **asdict(computing)
    )
    say([*analysis.fit.trials.notes, "", *sentences.findings(analysis)])
    say(f"Warning: {threat}" for threat in sentences.threats(analysis))
    say([f"Wrote {out}. Open it in a browser."])
