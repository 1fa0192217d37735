"""The command line, which parses the options, calls the library and prints the results.

Each command is the function `command` in the module of the same name, such as `cli/fit.py`.
"""

import gc
import warnings
from collections.abc import Sequence
from contextlib import suppress

from cyclopts import App, CycloptsError, Parameter

from ezdiffusion import __version__
from ezdiffusion.base import streams
from ezdiffusion.base.errors import DataWarning, InputError
from ezdiffusion.base.failures import NO_ROOM, cannot_write

# The exit codes.
USER_MISTAKE = 2
INTERRUPTED = 130

COMMANDS = {
    "report": "The whole analysis as one HTML file. Start here.",
    "fit": "Estimate drift, boundary and non-decision time for each subject and condition.",
    "inspect": "Show what is in the files, what would be used and what would be dropped.",
    "check": "Run the three EZ checks.",
    "compare": "Test group and condition effects on the estimates.",
    "select": "Find which parameters an effect needs.",
    "bayes": "Fit a hierarchical Bayesian model, with Bayes factors.",
    "reliability": "Split-half or test-retest reliability of parameters and their differences.",
    "calc": "EZ from three numbers, or from a table of them.",
    "simulate": "Simulate trials from the full model, exactly.",
    "recover": "See by simulation how well each method recovers the parameters.",
    "power": "Find by simulation how many participants and trials an effect needs.",
    "replicate": "Run the simulation studies of the 2007 and 2017 papers.",
}

app = App(
    name="ezdiffusion",
    help="Diffusion-model analysis of two-choice response times.",
    version=__version__,
    default_parameter=Parameter(negative=(), json_list=False, json_dict=False),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)
for order, (name, summary) in enumerate(COMMANDS.items()):
    app.command(f"ezdiffusion.cli.{name}:command", name=name, help=summary, sort_key=order)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command. A user's mistake prints a message, not a traceback, and gives exit code 2."""
    # Imports make many objects that all stay in use. By default Python looks for garbage among them
    # after every 700 objects, which takes a tenth of a short command's time.
    gc.set_threshold(50_000)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DataWarning)  # the commands print these themselves
            app(arguments, exit_on_error=False, print_error=False)
        return 0
    except InputError as error:
        return _refuse(error)
    except CycloptsError as error:
        error.verbose = False
        return _stop(USER_MISTAKE, f"Error: {error} See --help.")
    except KeyboardInterrupt:
        return _stop(INTERRUPTED, "Stopped.")
    except BrokenPipeError:  # the program that reads the output, such as `head`, has stopped
        return 0
    except OSError as error:  # the disk may fill while a library writes help, progress or a cache
        if error.errno not in NO_ROOM:
            raise
        return _refuse(cannot_write(error.filename or "to disk", error))
    finally:
        streams.discard_unwritten()


def _refuse(error: InputError) -> int:
    return _stop(USER_MISTAKE, f"Error: {error.message.for_command_line()}")


def _stop(code: int, message: str) -> int:
    # If the message cannot be written either, as on a full disk, the exit code is still returned.
    with suppress(InputError):
        streams.print_message(message)
    return code
