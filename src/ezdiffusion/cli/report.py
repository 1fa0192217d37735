from dataclasses import asdict
from pathlib import Path
from typing import Any

from ezdiffusion.cli.options import (
    COMPUTING,
    MODEL,
    READING,
    Between,
    Computing,
    Covariate,
    Files,
    Model,
    Output,
    Reading,
    Within,
    say,
)
from ezdiffusion.report import sentences
from ezdiffusion.report.page import write_report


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
    model: Model = MODEL,
    computing: Computing = COMPUTING,
) -> None:
    """
    Args:
        out: The HTML file to write.
        force: Replace a file that exists.
        bootstrap: Take intervals from this many resamples of the trials.
    """
    Output(out=out, force=force).check(files, [".html", ".htm"])
    options: dict[str, Any] = (
        asdict(model) | asdict(computing) | {"bootstrap": bootstrap, "force": force}
    )
    trials = reading.load(files)
    analysis = write_report(
        trials, out, within=within, between=between, covariate=covariate, **options
    )
    say([*analysis.fit.trials.notes, "", *sentences.findings(analysis)])
    say(f"Warning: {threat}" for threat in sentences.threats(analysis))
    say([f"Wrote {out}. Open it in a browser."])
