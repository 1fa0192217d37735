from typing import Literal

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.messages import Message, Option, Setting
from ezdiffusion.cli.options import OUTPUT, Output
from ezdiffusion.estimation.ez.calculator import ez, ez_table
from ezdiffusion.models.parameters import PAPER_SCALE

USAGE = Message(
    "calc_usage",
    "For example: calc {example}. Or name a table of summaries.",
    example=Setting(accuracy=0.8, rt_variance=0.11, rt_mean=0.72),
)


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
    if table:
        result = ez_table(
            table,
            accuracy=accuracy,
            rt_variance=rt_variance,
            rt_mean=rt_mean,
            trials=trials,
            scale=scale,
            rt_unit=rt_unit,
        )
    else:
        result = ez(
            accuracy=_number("accuracy", accuracy),
            rt_variance=_number("rt_variance", rt_variance),
            rt_mean=_number("rt_mean", rt_mean),
            trials=_number("trials", trials) if trials else None,
            scale=scale,
            rt_unit=rt_unit,
        )
    output.deliver(result)


def _number(keyword: str, text: str | None) -> float:
    option = Option(keyword)
    if not text:
        raise InputError("no_number", "{option} needs a number. {how}", option=option, how=USAGE)
    try:
        return float(text)
    except ValueError:
        raise InputError(
            "not_a_number",
            "{option} needs a number, not {text}. {how}",
            option=option,
            text=text,
            how=USAGE,
        ) from None
