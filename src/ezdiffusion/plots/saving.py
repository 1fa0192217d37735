"""Figures as image files."""

import io
import warnings
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.output import FIGURES, check_target, write_file

# These settings leave out the date and random ids, so the same figure always gives the same file.
NO_DATE: dict[str, Any] = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}
SVG_SETTINGS: Any = {"svg.fonttype": "none", "svg.hashsalt": "ez"}


def as_image(figure: Figure, kind: str) -> bytes:
    """The content of a png, svg or pdf file."""
    image = io.BytesIO()
    with warnings.catch_warnings(), matplotlib.rc_context(SVG_SETTINGS):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(image, format=kind, dpi=170, metadata=NO_DATE.get(kind))
    return image.getvalue()


def save(figure: Figure, path: str | Path, *, force: bool = False) -> None:
    """Write a figure to a file.

    Args:
        figure: The result of another function of `plots`.
        path: The file. Its extension gives the format: png, svg or pdf.
        force: Replace a file that exists.

    Raises:
        InputError: If the format is unknown, the file exists, or it cannot be written.

    Examples:
        >>> fit = ezd.fit(ezd.read("examples/study", by="condition"))
        >>> ezd.plots.save(ezd.plots.estimates(fit), "estimates.svg")
    """
    if not isinstance(figure, Figure):
        raise InputError(
            "not_a_figure",
            "This saves a figure, not a {kind}. Draw one first, as by ezd.plots.estimates(fit).",
            kind=type(figure).__name__,
        )
    path = Path(path)
    check_target(path, FIGURES, force=force)
    write_file(path, as_image(figure, path.suffix.removeprefix(".").lower()))
