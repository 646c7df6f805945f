import re
import runpy
from pathlib import Path

import pytest
from matplotlib import pyplot

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def run(name):
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    yield run
    pyplot.close("all")


def test_rings(run):
    assert float(re.search(r"test error (.*)%", run("rings.py"))[1]) <= 6
    assert pyplot.imread("rings.png").std() > 0


def test_threshold(run):
    printed = [float(line.split()[-1]) for line in run("threshold.py").splitlines()]
    during = [4.47127940e-11, 0.45294272, 0.98691353, 0.99705249, 0.99891447]
    after = [0.82047304, 0.17952151, 1.09720611e-04, 2.51524968e-07]
    assert printed == pytest.approx(during + after, rel=3e-8, abs=0)


def test_digits(run):
    lines = re.findall(r"networks: +(\d+) +accuracy: (.*)", run("digits.py"))
    assert [int(networks) for networks, _ in lines] == [1, 10, 45]
    assert min(float(accuracy) for _, accuracy in lines) >= 0.94
    assert pyplot.imread("digits.png").std() > 0


def test_quick_start(run):
    assert float(re.search(r"held-out accuracy: (.*)", run("quick_start.py"))[1]) >= 0.97
