"""Seconds for each command from the shell: with nothing compiled, and then with JAX's cache."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import measure, option_parser, report

COMMANDS = [
    "--help",
    "sweep --n 100 --snr-db=-35:5:41 --trials 100",
    "sweep --n 100 --c0 0.5:1.5:5 --trials 100 --certify",
    "sweep --n 1000000 --c0 0.3 --trials 4",
    "active simulate --n 20 --trials 200",
]


def time_command(command):
    with tempfile.TemporaryDirectory() as cache:
        timing = measure(
            lambda: (
                subprocess.run(
                    [sys.executable, "-m", "syncrank_jax", *command.split()],
                    env=os.environ | {"XDG_CACHE_HOME": cache},
                    cwd=Path(__file__).parent.parent,
                    capture_output=True,
                    check=True,
                ).returncode
            )
        )
    return {"command": command, "cold_s": timing.first, "cached_s": timing.steady}


def main():
    options = option_parser(__doc__).parse_args()
    commands = COMMANDS[:1] if options.quick else COMMANDS
    report("commands", [time_command(command) for command in commands], options.out)


if __name__ == "__main__":
    main()
