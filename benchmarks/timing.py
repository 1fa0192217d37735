"""Measuring, and reporting a measurement against its target."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

CLASSIC = Path(__file__).parents[2] / "shared" / "data" / "classic"
SPEED_ACC = [
    *(CLASSIC / "speed_acc.csv", "--rt", "rt", "--correct", "response = stim_cat"),
    *("--subject", "id", "--by", "condition", "--where", "NOT censor"),
]


@dataclass(frozen=True)
class Row:
    job: str
    ours: str
    other: str = ""
    ratio: float | None = None
    least: float | None = None
    most: float | None = None
    remark: str = ""  # in place of the ratio and its target

    def __str__(self):
        if self.remark:
            return f"| {self.job} | {self.ours} | {self.other} | {self.remark} |"
        ratio = "" if self.ratio is None else f"{self.ratio:,.{0 if self.ratio > 30 else 2}f}"
        target = f"≥ {self.least:g}" if self.least else f"≤ {self.most:g}" if self.most else ""
        missed = target and not (self.least or 0) <= self.ratio <= (self.most or self.ratio)
        target += " **missed**" if missed else ""
        return f"| {self.job} | {self.ours} | {self.other} | {ratio} | {target} |"


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)):
        if seconds >= size or unit == "ns":
            return f"{seconds / size:.3g} {unit}"
    return None


def faster(job, ours, theirs, peer, least=None):
    return Row(job, duration(ours), f"{peer}: {duration(theirs)}", theirs / ours, least=least)


def within(job, ours, base, name, most=None):
    return Row(job, duration(ours), f"{name}: {duration(base)}", ours / base, most=most)


def best(work, repeats=3, clock=time.process_time):
    """The least time of several runs; CPU time unless another clock is given."""
    times = []
    for _ in range(repeats):
        started = clock()
        work()
        times.append(clock() - started)
    return min(times)


def wall(work, repeats=3):
    return best(work, repeats, time.perf_counter)


# The child reports its own peak, since a forked process starts with its parent's.
_PEAK = """
import atexit, sys
def peak():
    status = open('/proc/self/status').read() if sys.platform == 'linux' else 'VmHWM: 0 kB'
    print(status.split('VmHWM:')[1].split()[0], file=sys.stderr)
atexit.register(peak)
"""


def python(code, *arguments, repeats=3, **environment):
    """Wall time and peak memory in bytes (on Linux) of a fresh process."""
    line, peaks = [sys.executable, "-c", _PEAK + code, *map(str, arguments)], []

    def work():
        done = subprocess.run(line, capture_output=True, text=True, env=os.environ | environment)
        assert done.returncode == 0, done.stderr
        peaks.append(int(done.stderr.split()[-1]) * 1024)

    return wall(work, repeats), max(peaks)


def command(*arguments, **options):
    return python("from ezdiffusion.cli import main; sys.exit(main())", *arguments, **options)
