"""Reading files, and EZ."""

import numpy as np
import polars as pl

import ezdiffusion as ezd
from benchmarks.timing import Row, command, faster, python, wall, within

OPTIONS = ["--rt", "rt", "--correct", "correct", "--subject", "subject", "--by", "condition"]
PANDAS = """
import numpy as np, pandas as pd
def ez(cell):
    rt, p = cell.rt[cell.correct == 1], cell.correct.mean()
    odds = np.log(p / (1 - p))
    drift = (odds * (odds * p * p - odds * p + p - 0.5) / rt.var()) ** 0.25
    decision = odds / drift**2 / 2 * np.tanh(odds / 2)
    return pd.Series({"v": drift, "a": odds / drift, "t": rt.mean() - decision})
pd.read_csv(sys.argv[1]).groupby(["subject", "condition"]).apply(ez).to_csv(sys.stdout)
"""


def write_trials(rng, path, subjects, trials):
    n = subjects * trials
    columns = {
        "subject": np.repeat(np.arange(subjects), trials),
        "condition": pl.Series(list("abcd")).gather(rng.integers(0, 4, n)),
        "rt": (0.3 + rng.gamma(2, 0.15, n)).round(3),
        "correct": (rng.random(n) < 0.85).astype(int),
    }
    pl.DataFrame(columns).write_csv(path)


def write_psychopy(rng, folder, files):
    """400 rows of 200 columns; most are sparse, as PsychoPy's are."""
    folder.mkdir()
    filler = [
        pl.Series(
            f"part{i}.started",
            np.where(rng.random(400) < 0.15, rng.random(400), np.nan),
            nan_to_null=True,
        )
        for i in range(194)
    ]
    template = pl.DataFrame(filler).with_row_index("trials.thisN")
    for i in range(files):
        columns = {
            "participant": pl.lit(f"p{i}"),
            "condition": pl.Series(rng.choice(["easy", "hard"], 400)),
            "key.keys": pl.Series(rng.choice(["f", "j"], 400)),
            "key.corr": (rng.random(400) < 0.85).astype(int),
            "key.rt": 0.3 + rng.gamma(2, 0.15, 400),
        }
        template.with_columns(**columns).write_csv(
            folder / f"p{i}.csv", include_bom=True, line_terminator="\r\n"
        )


def run(rng, folder):
    write_trials(rng, path := folder / "trials.csv", 5000, 2000)
    ours, peak = command("fit", path, *OPTIONS)
    yield faster(
        "`fit`, 10 million rows in 20,000 cells",
        ours,
        python(PANDAS, path, repeats=1)[0],
        "pandas",
        3,
    )
    size = path.stat().st_size
    yield Row(
        "Its peak memory",
        f"{peak / 1e6:.0f} MB",
        f"the file: {size / 1e6:.0f} MB",
        peak / size,
        most=6,
    )

    write_trials(rng, path, 25_000, 40)
    ours = command("fit", path, *OPTIONS)[0]
    yield faster(
        "`fit`, 100,000 cells of 10 trials", ours, python(PANDAS, path, repeats=1)[0], "pandas"
    )

    write_trials(rng, path, 20, 200)
    allowed = 2 * python("import numpy, polars", repeats=7)[0] + 0.3
    ours = command("fit", path, *OPTIONS, repeats=7)[0]
    yield within(
        "`fit`, a small file", ours, allowed, "twice importing numpy and polars, plus 0.3 s", 1
    )

    write_psychopy(rng, few := folder / "few", 2000)
    ours = wall(lambda: ezd.fit(ezd.read(few, by="condition")), 2)
    bare = wall(lambda: [pl.read_csv(file).height for file in few.iterdir()], 2)
    yield within(
        "`ezd.read` and `ezd.fit`, 2,000 PsychoPy files", ours, bare, "`polars.read_csv` loop", 2
    )
    yield within(
        "The same by `fit`", command("fit", few, "--by", "condition")[0], bare, "that loop", 2
    )
    write_psychopy(rng, many := folder / "many", 20_000)
    yield within(
        "20,000 such files", wall(lambda: ezd.fit(ezd.read(many, by="condition")), 1), ours, "2,000"
    )
