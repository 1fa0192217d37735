from collections.abc import Iterator
from dataclasses import replace

from ezdiffusion.base.messages import Message, Setting
from ezdiffusion.base.output import WRITERS, write_file
from ezdiffusion.cli.options import OUTPUT, READING, Files, Output, Reading, say
from ezdiffusion.data.trials import Trials
from ezdiffusion.reading.recipe import for_saving_in


def command(
    files: Files, /, *, dropped: bool = False, reading: Reading = READING, output: Output = OUTPUT
) -> None:
    """
    Args:
        dropped: List each dropped row with its reason, in place of the counts by cell.
    """
    output.check(reading.inputs(files), [".toml", *WRITERS])
    trials = reading.read(files)
    say(_description(trials))
    if output.out and output.out.suffix.lower() == ".toml":
        recipe = for_saving_in(output.out.parent, trials.recipe)
        write_file(output.out, recipe.as_toml().encode())
        say(
            [
                Message(
                    "recipe_written",
                    "Wrote {path}. Pass it to any command with {--recipe}.",
                    path=output.out,
                )
            ]
        )
        output = replace(output, out=None)
    elif not output.out:
        say([Message("save_recipe", "Save it with {out}.", out=Setting(out="recipe.toml"))])
    output.write(trials.dropped if dropped else trials.table)


def _description(trials: Trials) -> Iterator[Message]:
    yield Message(
        "columns",
        "{n:file(s)}, with the columns {columns:40}.",
        n=len(trials.inputs),
        columns=trials.columns,
    )
    for name, levels in trials.candidates.items():
        yield Message(
            "candidate", "Candidate condition {name}: {levels}.", name=name, levels=levels
        )
    yield Message(
        "whole_reading", "The whole reading: {options}", options=Setting(trials.recipe.settings())
    )
