"""The table in docs/mathematics.md must point at code that exists."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def places():
    table = (ROOT / "docs/mathematics.md").read_text("utf-8").split("## Where each formula")[1]
    for line in re.findall(r"^\|.*", table, re.MULTILINE):
        path = "fastfc/reference.py"
        for name in re.findall(r"`(.+?)`", line):
            if "." in name:
                path = f"src_c/{name}" if name.endswith(".h") else f"fastfc/engine/{name}"
            else:
                yield path, name


def is_defined(path, name):
    definition = rf"^( *c?def |static |(NO)?INLINE )[\w *]*\b{name}\(|^{name}\b"
    return re.search(definition, (ROOT / path).read_text("utf-8"), re.MULTILINE)


def test_each_function_is_in_the_file_that_the_page_names():
    named = set(places())
    assert named
    assert {place for place in named if not is_defined(*place)} == set()
