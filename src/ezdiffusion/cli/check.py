from ezdiffusion.cli.options import PLOTTED, READING, Files, Plotted, Reading
from ezdiffusion.estimation.ez.checks import check


def command(
    files: Files, /, *, alpha: float = 0.05, reading: Reading = READING, output: Plotted = PLOTTED
) -> None:
    """
    Args:
        alpha: The significance level.
    """
    output.check(reading.inputs(files))
    result = check(reading.read(files), alpha=alpha)
    output.deliver(result)
    output.draw(lambda plots: plots.checks(result))
