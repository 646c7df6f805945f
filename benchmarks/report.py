"""Run the suites, rewrite the tables in docs/ and draw the README's chart.

python -m benchmarks.report [SUITE ...]
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import chart, machine
from benchmarks.pages import DOCS, fill
from benchmarks.tables import Result, by_table, markdown

FOLDER = Path(__file__).parent
CHART = DOCS / "images" / "speed.svg"


def publish(suite: str) -> dict[str, list[Result]]:
    """Run a suite in a process of its own and, if it passes, write its tables to the docs."""
    with TemporaryDirectory() as folder:
        output = Path(folder, "run.json")
        options = ["-q", f"--benchmark-json={output}"]
        options += ["-W", "ignore:Not saving anything"]  # said of a suite that only checks
        command = [sys.executable, "-m", "pytest", FOLDER / f"test_{suite}.py", *options]
        subprocess.run(command, check=True)
        if not (output.exists() and output.stat().st_size):  # the suite timed nothing
            return {}
        run = json.loads(output.read_text())
    tables = by_table([Result.from_dict(entry["extra_info"]) for entry in run["benchmarks"]])
    fill("machine", machine.describe(run["machine_info"]))
    for name, results in tables.items():
        fill(name, markdown(results))
    return tables


def main() -> None:
    """Publish the suites named on the command line, or all of them."""
    everything = sorted(path.stem.removeprefix("test_") for path in FOLDER.glob("test_*.py"))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suites", nargs="*", default=everything, help=", ".join(everything))
    tables = {}
    for suite in dict.fromkeys(["same_work", *parser.parse_args().suites]):
        tables |= publish(suite)
    if tables.keys() >= chart.PANELS.keys():
        chart.draw(tables, CHART)


if __name__ == "__main__":
    main()
