"""Reading a table whose rows are summaries, not trials."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from ezdiffusion.base.arrays import Floats
from ezdiffusion.base.messages import Option
from ezdiffusion.data.values import as_text
from ezdiffusion.reading.expressions.evaluation import Expression
from ezdiffusion.reading.expressions.sql import names_in
from ezdiffusion.reading.guessing.probe import Probe
from ezdiffusion.reading.guessing.software import matching
from ezdiffusion.reading.opening import open_sources
from ezdiffusion.reading.rows import load_rows
from ezdiffusion.reading.sources import find_sources

USUAL_NAMES = {
    "accuracy": "accuracy|acc|pc|p_c",
    "rt_variance": "rt.var(iance)?|var(iance)?.rt|vrt",
    "rt_mean": "rt.mean|mean.rt|mrt",
    "trials": "n.trials|trials|n",
}


def read_summaries(
    source: Any, chosen: Mapping[str, str | None]
) -> tuple[pl.DataFrame, dict[str, Floats], tuple[Path, ...]]:
    """The other columns as text, the summaries as numbers, and the files read."""
    sources = find_sources(source)
    files = open_sources(sources)
    columns = Probe(files, None, ()).columns
    texts = {}
    for name, pattern in USUAL_NAMES.items():
        # The number of trials is optional. Any other summary that is not found keeps its own name,
        # which the error about the missing column then shows.
        fallback = "" if name == "trials" else name
        texts[name] = chosen[name] or next(iter(matching(pattern, columns)), fallback)
    wanted = [*columns, *(name for text in texts.values() for name in (text, *names_in(text)))]
    rows = load_rows(files.sheets, dict.fromkeys(filter(None, wanted)), (), ())
    filled = ~rows.empty()
    values = {
        name: Expression(text, Option(name)).numbers(rows)[filled]
        for name, text in texts.items()
        if text
    }
    labels = [
        as_text(rows.frame[name]).filter(filled) for name in columns if name not in texts.values()
    ]
    return pl.DataFrame(labels), values, sources.paths
