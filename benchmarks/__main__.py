"""Check this device, run every benchmark in a process of its own, and list the worst ratios."""

import json
import subprocess
import sys
import time

import pandas as pd

from benchmarks.harness import option_parser

# In order of importance, with the options that keep each short enough for --minutes.
BENCHMARKS = {
    "check": [],
    "choices": [],
    "sweep": ["--grid", "figure 2", "--repeats", "1"],
    "scaling": ["--part", "n", "devices"],
    "sdp": ["--quick"],
    "ranking": ["--quick"],
    "derivatives": ["--n", "100"],
    "active": ["--quick"],
    "ranking_accuracy": ["--quick"],
    "metrics": [],
    "commands": ["--quick"],
}


def worst_ratios(folder, since):
    """Every row with a `ratio`: how many times faster than its best peer we are."""
    rows = []
    for path in (path for path in folder.glob("*.json") if path.stat().st_mtime >= since):
        for row in json.loads(path.read_text())["rows"]:
            if row.get("ratio") is not None:
                case = ", ".join(
                    f"{k} = {v}" for k, v in row.items() if k == "noise" or type(v) in (str, int)
                )
                rows.append({"ratio": round(row["ratio"], 2), "table": path.stem, "case": case})
    return pd.DataFrame(rows, columns=["ratio", "table", "case"]).sort_values("ratio")


def main():
    parser = option_parser(__doc__)
    parser.add_argument("--minutes", type=float, help="run short forms, and stop at this limit")
    options = parser.parse_args()
    started, failed, unfinished = time.time(), [], []
    for name, short in BENCHMARKS.items():
        extra = ["--quick"] if options.quick else short if options.minutes else []
        left = options.minutes and max(60 * options.minutes - (time.time() - started), 0.01)
        command = [sys.executable, "-m", f"benchmarks.{name}", "--out", options.out, *extra]
        try:
            if subprocess.run(command, timeout=left, check=False).returncode:
                failed.append(name)
        except subprocess.TimeoutExpired:
            (failed if name == "check" else unfinished).append(name)
    print(f"\nworst first\n{worst_ratios(options.out, started).to_string(index=False)}")
    if unfinished:
        print(f"\nOut of time for: {', '.join(unfinished)}. Run python -m benchmarks.NAME.")
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
