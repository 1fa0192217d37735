from typing import Literal

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.shell import option_name
from ezdiffusion.cli.options import OUTPUT, Output
from ezdiffusion.estimation.ez.calculator import ez, ez_table
from ezdiffusion.models.parameters import PAPER_SCALE


def command(
    table: str | None = None,
    /,
    *,
    accuracy: str | None = None,
    rt_variance: str | None = None,
    rt_mean: str | None = None,
    trials: str | None = None,
    rt_unit: Literal["s", "ms"] | None = None,
    scale: float = PAPER_SCALE,
    output: Output = OUTPUT,
) -> None:
    """
    Args:
        table: A file with a row of summaries for each cell. The options then name its columns.
        accuracy: The proportion of correct responses.
        rt_variance: The variance of correct RTs.
        rt_mean: The mean of correct RTs.
        trials: The number of trials. It gives intervals, and is needed at perfect accuracy.
        rt_unit: The unit of the mean and the variance (default: seconds).
        scale: The within-trial noise s at which to report.
    """
    output.check([table] if table else None)
    given = {"accuracy": accuracy, "rt_variance": rt_variance, "rt_mean": rt_mean}
    if table:
        result = ez_table(table, **given, trials=trials, scale=scale, rt_unit=rt_unit)
    else:
        numbers = [_number(name, text) for name, text in given.items()]
        n = _number("trials", trials) if trials else None
        result = ez(*numbers, trials=n, scale=scale, rt_unit=rt_unit)
    output.deliver(result)


def _number(name: str, text: str | None) -> float:
    try:
        return float(text or "")
    except ValueError:
        raise InputError(
            f"{option_name(name)} needs a number{f', not {text}' if text else ''}. For example: "
            "calc --accuracy 0.8 --rt-variance 0.11 --rt-mean 0.72. Or name a table of summaries."
        ) from None
