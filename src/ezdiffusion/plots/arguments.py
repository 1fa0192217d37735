"""The check that a figure is given the kind of result that it draws."""

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.forks import require_working_polars
from ezdiffusion.base.messages import Command


def require_result(result: object, kind: type, made_by: Command) -> None:
    require_working_polars()
    if not isinstance(result, kind):
        raise InputError(
            "wrong_result",
            "This figure takes the result of {command}, not a {kind}.",
            command=made_by,
            kind=type(result).__name__,
        )
