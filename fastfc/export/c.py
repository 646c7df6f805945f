"""Print a lowered model as one C99 file: tables, helpers, a function for each stage, `predict`."""

import re
import textwrap
from collections.abc import Sequence

import numpy as np

from . import c_text
from .c_file import File, Names
from .c_stage import Stage, loop
from .lowering import Exportable, lower, measure
from .program import Program
from .tracing import Node

MAX_CONSTANTS = 5_000_000  # a compiler needs about 2 GB of memory for so many
MAX_STACK = 1_000_000  # bytes; a thread on Windows has 1 MiB

_PURPOSES = {
    "read": "Put dates on their clock, and add their phases.",
    "encode": "Turn the columns into the networks' inputs.",
    "member": "Run one of the networks.",
    "combine": "Make one answer of the networks' outputs.",
    "decode": "Give the answer in the user's units.",
}
_UNITS = {"date": ", in Unix seconds", "duration": ", in seconds"}

_SIGNATURE = (
    "void {name}_predict(const double *numbers, const char *const *categories, double *out)"
)
_OPENING = """\
#include <float.h>
#include <limits.h>
#include <math.h>
#include <string.h>

#if INT_MAX < 2147483647 || DBL_MANT_DIG < 53
#error "this model needs an int of 32 bits and a double of 64"
#endif
#if defined __FINITE_MATH_ONLY__ && __FINITE_MATH_ONLY__
#error "-ffast-math hides the NaN that marks a missing value: add -fno-finite-math-only"
#endif

#ifdef __cplusplus
#define {name}_restrict __restrict
extern "C"
#else
#define {name}_restrict restrict
#endif
{signature};

/* The lengths of its arrays. */
enum {{
    {name}_n_numbers = {numbers},
    {name}_n_categories = {categories},
    {name}_n_out = {out}
}};"""


def source(model: Exportable, name: str = "model") -> str:
    """Return the C file of a predictor, or of a bare network, with the function `NAME_predict`."""
    if not isinstance(name, str):
        raise TypeError(f"name must be text, not {type(name).__name__}")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise ValueError(
            f"name must be an ASCII letter, then letters, digits or underscores, not {name!r}"
        )
    size = measure(model)
    _check_constants(size.parameters + 2 * size.levels)
    return print_program(lower(model, double=True), name)


def print_program(program: Program, name: str) -> str:
    """Return the C file of a lowered model."""
    _check_constants(_count_constants(program))
    file = File(name, program.names)
    functions, stack = _functions(program, file)
    if stack > MAX_STACK:
        raise ValueError(
            f"the model needs {stack:,} bytes of stack in C, over the limit of {MAX_STACK:,}; "
            "to_onnx can export it"
        )
    opening = _OPENING.format(
        name=name,
        signature=_SIGNATURE.format(name=name),
        numbers=program.numbers.width,
        categories=program.codes.width,
        out=program.result.width,
    )
    if f"{name}_find_level" in file.helpers:
        opening += f"\n\ntypedef struct {{ const char *text; int code; }} {name}_level;"
    head = _head_comment(program, name, stack)
    return "\n\n".join([head, opening, *file.tables, *file.helpers.values(), *functions]) + "\n"


def _check_constants(count: int) -> None:
    if count > MAX_CONSTANTS:
        raise ValueError(
            f"the model has at least {count:,} constants, over the limit of {MAX_CONSTANTS:,} "
            "for a C file; to_onnx can export it"
        )


def _count_constants(program: Program) -> int:
    """Count the numbers in the file. A level has a text and a code."""
    count = sum(2 * len(column.spellings) for column in program.categories)
    for node in (node for nodes in program.stages.values() for node in nodes):
        for part in (*node.operands, *node.attributes.values()):
            arrays = part if isinstance(part, list) else [part]
            count += sum(array.size for array in arrays if isinstance(array, np.ndarray))
    return count


def _head_comment(program: Program, name: str, stack: int) -> str:
    lines = ["A model exported by fastfc. This file is C99, and compiles as C++ too.", ""]
    lines += ["  " + _SIGNATURE.format(name=name) + ";", ""]
    lines += ["It predicts one row. It allocates nothing, and threads may call it at once."]
    lines += [f"Its arrays take at most {stack:,} bytes of stack.", "", "numbers (NaN is missing)"]
    at = 0
    for column in program.plain:
        label = c_text.commented(column.name) + _UNITS.get(column.kind, "")
        lines.append(f"  {_span(at, column.width)} {label}")
        at += column.width
    lines += ["  none; pass NULL"] * (not at)
    lines += ["categories (UTF-8; NULL is missing)"]
    names = [column.name for column in program.categories]
    lines += _numbered(names) or ["  none; pass NULL"]
    if program.classes is None:
        lines += ["out", f"  {_span(0, program.result.width)} the prediction"]
    else:
        lines += ["out (the probability of each class)", *_numbered(program.classes.tolist())]
    return "\n".join(["/* " + lines[0], *(f" * {line}".rstrip() for line in lines[1:]), " */"])


def _span(start: int, width: int) -> str:
    return f"[{start}]" if width == 1 else f"[{start}] to [{start + width - 1}]"


def _numbered(values: Sequence[object]) -> list[str]:
    return [f"  [{at}] {c_text.commented(value)}" for at, value in enumerate(values)]


def _functions(program: Program, file: File) -> tuple[list[str], int]:
    """Return the stages' functions and `predict`, and the bytes of stack in their arrays."""
    shared = _shared_arrays(program)
    # The caller has two of these arrays, and a member writes straight into its part of the outputs.
    given = [program.numbers, program.result, *program.stages.get("member", [])]
    own = [node for node in shared if node not in given]
    body = [f"{c_text.type_name(node.dtype)} {shared[node]}[{node.width}];" for node in own]
    stack = sum(node.width * c_text.size_of(node.dtype) for node in own)
    if program.numbers not in shared:
        body.append("(void)numbers;")
    body += _find_levels(program, file) if program.codes in shared else ["(void)categories;"]

    functions = []
    for stage, nodes in program.stages.items():
        if stage == "members" or not nodes:
            continue
        written = [node for node in nodes if node in shared]
        read = {x: None for node in nodes for x in node.sources if x in shared and x not in written}
        parameters = {node: shared[node] for node in (*read, *written)}
        declared = [
            f"{'const ' * (node in read)}{c_text.type_name(node.dtype)} *{name}"
            for node, name in parameters.items()
        ]
        function, arguments = file.new_name(stage), list(parameters.values())
        if stage == "member":
            declared.insert(0, "int member")
            arguments[-1] = f"{shared[program.stages['members'][0]]} + {written[0].width} * member"
            body += loop(
                "member", program.members, [f"{function}(member, {', '.join(arguments)});"]
            )
        else:
            body.append(f"{function}({', '.join(arguments)});")
        printed = Stage(file, nodes, parameters)
        signature = f"static void {function}({', '.join(declared)})"
        functions.append(f"/* {_PURPOSES[stage]} */\n{_function(signature, printed.lines)}")
        stack += printed.stack
    return [*functions, _function(_SIGNATURE.format(name=file.prefix), body)], stack


def _shared_arrays(program: Program) -> dict[Node, str]:
    """Name the nodes that pass from one stage to another."""
    known = {node: name for results in program.results.values() for name, node in results.items()}
    known |= {program.numbers: "numbers", program.codes: "codes"}
    shared, names = {program.result: "out"}, Names()
    for nodes in program.stages.values():
        inside = set(nodes)
        for x in (x for node in nodes for x in node.sources):
            if x.width and x not in inside and x not in shared:
                shared[x] = names.new(known.get(x, "values"))
    return shared


def _find_levels(program: Program, file: File) -> list[str]:
    file.helper("search")
    find, lines = file.helper("find_level"), []
    for at, column in enumerate(program.categories):
        table, length = file.levels(column.spellings, column.exact)
        lines.append(
            f"codes[{at}] = {find}({table}, {length}, categories[{at}], {column.exact:d});"
        )
    return lines


def _function(signature: str, body: list[str]) -> str:
    lines = [f"{signature} {{", *c_text.indented(body), "}"]
    return "\n".join(map(_wrapped, lines))


def _wrapped(line: str) -> str:
    if len(line) <= c_text.COLUMNS:
        return line
    indent = " " * (len(line) - len(line.lstrip())) + 2 * c_text.INDENT
    return textwrap.fill(
        line,
        c_text.COLUMNS,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
