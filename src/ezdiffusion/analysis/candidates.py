"""The candidates that `select` ranks. Each is a set of parameters that may vary with a factor."""

from collections.abc import Sequence

from ezdiffusion.analysis.factors import subsets
from ezdiffusion.base.errors import InputError, require_choice
from ezdiffusion.base.messages import Option, Setting
from ezdiffusion.estimation.estimator import Spec

NO_PARAMETERS = "none"
MOST_COMBINED = 5  # Five parameters make 32 candidates, and each further one doubles the work.

Candidate = tuple[str, ...]


def label(candidate: Candidate) -> str:
    """The candidate's name in the table, such as "drift+boundary"."""
    return "+".join(candidate) or NO_PARAMETERS


def find_candidates(labels: Sequence[str] | None, spec: Spec) -> list[Candidate]:
    """The candidates that the user named, or else every combination of the free main parameters."""
    free = [
        name
        for name in spec.estimator.parameters(spec.table)
        if spec.table[name].is_tested and name not in spec.parameters
    ]
    if not labels:
        return _all_combinations([name for name in spec.table.with_role("main") if name in free])
    candidates = []
    for text in [labels] if isinstance(labels, str) else labels:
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
