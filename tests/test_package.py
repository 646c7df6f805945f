"""The package as a whole: what importing costs, and whether its descriptions are true."""

import ast
import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import fastfc

PACKAGE = Path(fastfc.__file__).parent
EXTENSIONS = tuple(
    ".".join(stub.relative_to(PACKAGE).with_suffix("").parts)
    for stub in sorted(PACKAGE.rglob("*.pyi"))
)


def test_importing_loads_nothing_but_numpy_and_the_standard_library():
    code = "import sys, numpy; before = set(sys.modules); import fastfc; "
    code += "print(*set(sys.modules) - before)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    packages = {name.partition(".")[0] for name in modules if "cython" not in name}
    standard = {*sys.stdlib_module_names, "_missing_stdlib_info"}  # 3.15 does not list its own
    assert packages - standard <= {"fastfc", "numpy"}


def test_the_adapters_load_when_they_are_named():
    code = "import fastfc; print(fastfc.sklearn.MLPRegressor(), hasattr(fastfc, 'other'))"
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [
        b"MLPRegressor()",
        b"False",
    ]


def assert_described(stub, real):
    """Check that a stub's module or class has the real one's functions, with their arguments."""
    nodes = {node.name: node for node in stub.body if hasattr(node, "name")}
    for name, member in vars(real).items():
        if name[0] != "_" and getattr(member, "__module__", "").endswith(EXTENSIONS):
            assert name in nodes or isinstance(member, int), f"the stub lacks {name}"
    for name, node in nodes.items():
        if isinstance(node, ast.ClassDef):
            assert_described(node, getattr(real, name))
        elif not name.startswith("__"):  # Cython publishes no signatures for these
            arguments = [*node.args.args, *filter(None, [node.args.vararg])]
            parameters = inspect.signature(getattr(real, name)).parameters
            assert [argument.arg for argument in arguments] == list(parameters), name


@pytest.mark.parametrize("name", EXTENSIONS)
def test_the_stubs_match_the_extensions(name):
    stub = PACKAGE.joinpath(*name.split(".")).with_suffix(".pyi")
    assert_described(ast.parse(stub.read_text()), importlib.import_module(f"fastfc.{name}"))


def documented(heading):
    """Return the names in code, in the first column or the options, of a part of the API page."""
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
    section = page.split(f"# {heading}\n")[1].split("\n#")[0]
    column = 2 if "options" in heading else 1
    cells = (line.split("|")[column] for line in section.splitlines() if line.startswith("|"))
    return set(re.findall(r"`([\w.]+)[^`]*`", " ".join(cells)))


def public(thing):
    names = {*dir(thing), *getattr(thing, "__dataclass_fields__", ())}
    return {name for name in names if name[0] != "_"}


def test_the_api_page_has_every_public_name():
    modules = ["dask", "datasets", "io", "plot", "sklearn"]
    in_modules = {
        f"{module}.{name}"
        for module in modules
        for name in importlib.import_module(f"fastfc.{module}").__all__
    }
    assert in_modules - {"io.load"} == documented("Modules")
    assert set(fastfc.__all__) - documented("`fastfc`") == {"datasets", "io", "plot", "reference"}
    assert public(fastfc.Model) == documented("`Model`")
    assert public(fastfc.Network((1, 1))) == documented("`Network`")
    options = set(inspect.signature(fastfc.train).parameters) - {"X", "y"}
    assert options == documented("The options of `train`")


def test_train_describes_each_option():
    described = re.findall(r"^ +(\w+): ", inspect.getdoc(fastfc.train), re.MULTILINE)
    assert described == list(inspect.signature(fastfc.train).parameters)
