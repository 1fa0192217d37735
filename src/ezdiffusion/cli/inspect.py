from dataclasses import replace

from ezdiffusion.base.messages import count, listing
from ezdiffusion.base.output import WRITERS, write_file
from ezdiffusion.cli.options import OUTPUT, READING, Files, Output, Reading, say


def command(
    files: Files, /, *, dropped: bool = False, reading: Reading = READING, output: Output = OUTPUT
) -> None:
    """
    Args:
        dropped: List each dropped row with its reason, in place of the counts by cell.
    """
    output.check(files, [".toml", *WRITERS])
    trials = reading.read(files)
    say([f"{count(len(trials.inputs), 'file')}, with the columns {listing(trials.columns, 40)}."])
    say(f"Candidate condition {name}: {listing(x)}." for name, x in trials.candidates.items())
    say([f"The whole reading: {trials.recipe.as_options()}"])
    if output.out and output.out.suffix.lower() == ".toml":
        write_file(output.out, trials.recipe.as_toml().encode())
        say([f"Wrote {output.out}. Pass it to any command with --recipe."])
        output = replace(output, out=None)
    elif not output.out:
        say(["Save it with --out recipe.toml."])
    output.write(trials.dropped if dropped else trials.table)
