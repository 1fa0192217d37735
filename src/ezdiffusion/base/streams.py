"""Standard output and standard error, either of which may be a full disk or a closed pipe."""

import sys
from contextlib import suppress

from ezdiffusion.base.errors import InputError
from ezdiffusion.base.failures import cannot_write


def is_terminal() -> bool:
    """Whether standard output is a terminal, and not a pipe or a file."""
    return sys.stdout is not None and sys.stdout.isatty()


def print_result(text: str) -> None:
    """Write all of `text` to standard output. A pipe or a file gets UTF-8."""
    if sys.stdout is None:
        raise InputError(
            "output_closed",
            "Cannot write to standard output: it is closed. Name a file with {--out}.",
        )
    content = text.encode(sys.stdout.encoding, "replace") if is_terminal() else text.encode()
    rest = memoryview(content)
    try:
        while rest:  # when Python runs unbuffered, one write may take only a part
            written = sys.stdout.buffer.write(rest)
            rest = rest[written:]
        sys.stdout.flush()
    except BrokenPipeError:
        pass  # a reader such as `head` closes the pipe once it has what it needs
    except OSError as error:
        raise cannot_write("to standard output", error) from error


def print_message(line: str) -> None:
    """Write a line to standard error."""
    if sys.stderr is None:
        return  # `print` would put the line among the results
    try:
        print(line, file=sys.stderr, flush=True)
    except BrokenPipeError:
        pass  # nobody is reading the messages, but the results are still wanted
    except OSError as error:
        raise cannot_write("to standard error", error) from error


def discard_unwritten() -> None:
    """Discard output that could not be written, or Python would retry on exit and fail again."""
    for stream in (sys.stdout, sys.stderr):
        if stream is None:
            continue
        try:
            stream.flush()
        except OSError:
            with suppress(OSError):
                stream.close()
