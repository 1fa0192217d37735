"""Tied EZ, and model selection."""

import numpy as np
import polars as pl

import ezdiffusion as ezd
from ezdiffusion.estimation.ez.summaries import EZ_PARAMETERS
from validation.common import CLASSIC, fail_if, table

MEANS, SDS, EFFECTS = np.array([[1.8, 1.2, 0.35], [0.3, 0.15, 0.04], [0.7, 0.3, 0.05]])
MOST_REJECTED, LEAST_PICKED = 0.06, 0.9


def study(rng, subjects, effect_on, between=False):
    people = np.repeat(rng.normal(MEANS, SDS, (subjects * (1 + between), 3)), 2 - between, axis=0)
    level = np.arange(len(people)) % 2
    people += level[:, None] * EFFECTS * (1 + between / 2) * (np.array(EZ_PARAMETERS) == effect_on)
    rt, correct = ezd.Diffusion(*people.T[..., None], scale=1).simulate(
        200, seed=int(rng.integers(2**31))
    )
    subject = np.arange(len(people)) // (2 - between)
    labels = {"subject": np.repeat(subject, 200), "condition": np.repeat(level, 200)}
    return ezd.read(
        pl.DataFrame(labels | {"rt": rt.ravel(), "correct": correct.ravel()}), by="condition"
    )


def run():
    rng, rows = np.random.default_rng(1), []
    for name in EZ_PARAMETERS:
        fit = ezd.fit(study(rng, 4000, name), **{x: "~ 1" for x in EZ_PARAMETERS if x != name})
        picked = [
            np.mean(
                [
                    ezd.select(study(rng, 20, name, between), "ez").best["condition"] == name
                    for _ in range(100)
                ]
            )
            for between in (False, True)
        ]
        rows.append(
            {
                "Effect on": name,
                "True model rejected": (fit.table["fit_p"] < 0.05).mean(),
                "Picked, within": picked[0],
                "Picked, between": picked[1],
            }
        )
    table(rows)
    if CLASSIC.exists():
        trials = ezd.read(
            CLASSIC / "rr98.csv",
            response="response",
            upper="light",
            by=["instruction", "strength"],
            where="NOT outlier",
        )
        tied = {
            "boundary": "~ instruction",
            "nondecision": "~ instruction",
            "start": "~ instruction",
        }
        line, free = (
            ezd.fit(trials, "full", drift=x, **tied).table for x in ("~ strength", "~ C(strength)")
        )
        table(
            {
                "Subject": a["subject"][0],
                "r of linear and free drifts": np.corrcoef(a["drift"], b["drift"])[0, 1],
                "BIC, linear − free": round(a["bic"].sum() - b["bic"].sum()),
            }
            for a, b in zip(line.partition_by("subject"), free.partition_by("subject"), strict=True)
        )
    fail_if(
        [
            row["Effect on"]
            for row in rows
            if row["True model rejected"] > MOST_REJECTED
            or min(row["Picked, within"], row["Picked, between"]) < LEAST_PICKED
        ]
    )
