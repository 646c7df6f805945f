"""Run the suites, rewrite the tables in docs/ and draw the README's chart.

python -m benchmarks.report [SUITE ...]
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import chart, machine
from benchmarks.tables import Result, by_table, markdown

FOLDER = Path(__file__).parent
PAGE = FOLDER.parent / "docs" / "performance.md"
CHART = FOLDER.parent / "docs" / "images" / "speed.svg"
AVX2_SUITES = ("per_sample", "batches")


def fill(name: str, text: str) -> None:
    """Put text between the markers of this name, on the page that has them."""
    start, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    path = next(
        (path for path in PAGE.parent.glob("*.md") if start in path.read_text("utf-8")), PAGE
    )
    page = path.read_text("utf-8")
    block = re.compile(f"{re.escape(start)}.*?{re.escape(end)}", re.DOTALL)
    page, count = block.subn(lambda _: f"{start}\n{text}\n\n{end}", page)
    if count != 1:
        raise ValueError(f"{path.name} needs one pair of markers for {name!r}, but has {count}")
    path.write_text(page, "utf-8")


def publish(suite: str, isa: str) -> dict[str, list[Result]]:
    """Run a suite in a process of its own and, if it passes, write its tables to the docs."""
    with TemporaryDirectory() as folder:
        output = Path(folder, "run.json")
        options = ["-q", f"--isa={isa}", f"--benchmark-json={output}"]
        options += ["-W", "ignore:Not saving anything"]  # said of a suite that only checks
        command = [sys.executable, "-m", "pytest", FOLDER / f"test_{suite}.py", *options]
        subprocess.run(command, check=True)
        if not (output.exists() and output.stat().st_size):  # the suite timed nothing
            return {}
        run = json.loads(output.read_text())
    tables = by_table([Result.from_dict(entry["extra_info"]) for entry in run["benchmarks"]])
    fill("machine", machine.describe(run["machine_info"]))
    for name, results in tables.items():
        fill(name if isa == "native" else f"{name} {isa}", markdown(results))
    return tables


def main() -> None:
    """Publish the suites named on the command line, or all of them."""
    everything = sorted(path.stem.removeprefix("test_") for path in FOLDER.glob("test_*.py"))
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("suites", nargs="*", default=everything, help=", ".join(everything))
    tables = {}
    for suite in dict.fromkeys(["same_work", *parser.parse_args().suites]):
        tables |= publish(suite, "native")
        if suite in AVX2_SUITES and machine.has_avx512():
            publish(suite, "avx2")
    if tables.keys() >= chart.PANELS.keys():
        chart.draw(tables, CHART)


if __name__ == "__main__":
    main()
