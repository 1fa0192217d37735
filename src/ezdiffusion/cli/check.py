from ezdiffusion.cli.options import OUTPUT, READING, Files, Output, Reading
from ezdiffusion.inference.checks import check


def command(
    files: Files, /, *, alpha: float = 0.05, reading: Reading = READING, output: Output = OUTPUT
) -> None:
    """
    Args:
        alpha: The significance level.
    """
    output.check(files)
    output.deliver(check(reading.read(files), alpha=alpha))
