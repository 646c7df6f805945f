"""Write measurements into the manual, between the markers of their name."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def fill(name: str, text: str) -> None:
    """Put text between the markers of this name, on the page that has them."""
    start, end = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    pages = (path for path in DOCS.glob("*.md") if start in path.read_text("utf-8"))
    path = next(pages, DOCS / "performance.md")
    page = path.read_text("utf-8")
    block = re.compile(f"{re.escape(start)}.*?{re.escape(end)}", re.DOTALL)
    page, count = block.subn(lambda _: f"{start}\n{text}\n\n{end}", page)
    if count != 1:
        raise ValueError(f"{path.name} needs one pair of markers for {name!r}, but has {count}")
    path.write_text(page, "utf-8")


@contextmanager
def publishing(name: str, as_documented: bool) -> Iterator[None]:
    """Copy what is printed to the markers of this name, if the run is the documented one."""
    if not as_documented:
        yield
        return
    printed = StringIO()
    try:
        with redirect_stdout(printed):
            yield
    finally:
        print(printed.getvalue(), end="")
    fill(name, printed.getvalue().rstrip())
