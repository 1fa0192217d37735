"""The candidates that `select` ranks: sets of parameters that may vary with a factor, or formulas."""

import re
from collections.abc import Mapping, Sequence

from ezdiffusion.analysis.factors import subsets
from ezdiffusion.base.errors import InputError, require_choice
from ezdiffusion.base.messages import Option, Setting
from ezdiffusion.design.formulas import Formula, parse_formula
from ezdiffusion.estimation.estimator import Spec

NO_PARAMETERS = "none"
MOST_COMBINED = 5  # Five parameters make 32 candidates, and each further one doubles the work.

Candidate = tuple[str, ...]
Formulas = dict[str, Formula]
Written = str | Mapping[str, str]
SEPARATOR = re.compile(r"[;,]\s*(?=\w+\s*~)")  # it stands before the next parameter's name


def label(candidate: Candidate) -> str:
    """The candidate's name in the table, such as "drift+boundary"."""
    return "+".join(candidate) or NO_PARAMETERS


def as_several(candidates: Written | Sequence[Written] | None) -> list[Written]:
    return [candidates] if isinstance(candidates, str | Mapping) else list(candidates or ())


def are_formulas(candidates: list[Written]) -> bool:
    return any(isinstance(x, Mapping) or "~" in str(x) for x in candidates)


def _free(spec: Spec) -> list[str]:
    return [
        name
        for name in spec.estimator.parameters(spec.table)
        if spec.table[name].is_tested and name not in spec.parameters
    ]


def find_formulas(candidates: list[Written], spec: Spec) -> dict[str, Formulas]:
    """Each candidate's formulas, by its label. A parameter that it does not name gets "~ 1"."""
    found = {}
    for candidate in candidates:
        texts = candidate if isinstance(candidate, Mapping) else _split(str(candidate))
        for name in texts:
            require_choice(Option("candidates"), name, _free(spec))
        formulas = {name: parse_formula(text) for name, text in texts.items()}
        found["; ".join(f"{x} {y}" for x, y in formulas.items()) or NO_PARAMETERS] = formulas
    named = {name for formulas in found.values() for name in formulas}
    tied = {x: Formula() for x in _free(spec) if x in named or spec.table[x].role == "main"}
    return {name: tied | formulas for name, formulas in found.items()}


def _split(text: str) -> dict[str, str]:
    """Each parameter's formula, from a text such as "drift ~ load; boundary ~ cue"."""
    if text.strip() == NO_PARAMETERS:
        return {}
    parts = [part.partition("~") for part in SEPARATOR.split(text)]
    names = [name.strip() for name, _, _ in parts]
    if not all(tilde for _, tilde, _ in parts) or "" in names or len(set(names)) < len(names):
        raise InputError(
            "bad_candidate",
            "Beside formulas, '{text}' must give each of its parameters one too, as in {example}.",
            text=text,
            example=Setting(candidates=["drift ~ load", "drift ~ load; boundary ~ cue"]),
        )
    return {name.strip(): tilde + formula for name, tilde, formula in parts}


def find_candidates(labels: list[Written], spec: Spec) -> list[Candidate]:
    """The candidates that the user named, or else every combination of the free main parameters."""
    free = _free(spec)
    if not labels:
        return _all_combinations([name for name in spec.table.with_role("main") if name in free])
    candidates = []
    for text in labels:
        if not isinstance(text, str) or "," in text:
            raise InputError(
                "bad_candidate",
                "Join the parameters of one candidate by +, and give each candidate by itself, as "
                "in {example}.",
                example=Setting(candidates=["drift", "drift+boundary"]),
            )
        names = [name.strip() for name in text.split("+")]
        for name in names:
            require_choice(Option("candidates"), name, [NO_PARAMETERS, *free])
        candidate = tuple(name for name in free if name in names)
        if candidate not in candidates:
            candidates.append(candidate)
    return candidates


def _all_combinations(parameters: list[str]) -> list[Candidate]:
    if len(parameters) > MOST_COMBINED:
        first, second, *_ = parameters
        examples = [(), (first,), (first, second)]
        raise InputError(
            "too_many_candidates",
            "The {n} main parameters make {candidates:,} candidates, and by default at most {most} "
            "parameters are combined. Name the candidates to rank, as in {example}, or fix some "
            "parameters. Choose from: {choices:25}.",
            n=len(parameters),
            candidates=2 ** len(parameters),
            most=MOST_COMBINED,
            example=Setting(candidates=[label(candidate) for candidate in examples]),
            choices=parameters,
        )
    return subsets(parameters)
