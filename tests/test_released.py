"""The programs in the released README, manual and examples must keep running.

tests/released/ holds them word for word, a page to a file. They are never edited: a change that
breaks one needs an upgrade step in the changelog.
"""

import runpy
from pathlib import Path

import pytest
from matplotlib import pyplot

PROGRAMS = sorted(Path(__file__).with_name("released").glob("*.py"))


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.stem)
def test_the_program_runs(program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    runpy.run_path(str(program), run_name="__main__")
    pyplot.close("all")
