"""What a C file holds outside its stages: constant tables and helper functions."""

from collections import Counter
from string import Template

import numpy as np

from . import c_text
from .c_helpers import HELPERS

_INT = np.dtype(np.int64)


class Names:
    """Hands out identifiers, and numbers those that repeat."""

    def __init__(self, *taken: str) -> None:
        self._counts = Counter(taken)

    def new(self, wanted: str) -> str:
        """Return a name that has not been given before."""
        self._counts[wanted] += 1
        count = self._counts[wanted]
        return wanted if count == 1 else self.new(f"{wanted}_{count}")


class File:
    """Collects definitions as the stages ask for them, so that none is unused.

    Each name starts with the model's, so that several files can be included in one program.
    """

    def __init__(self, prefix: str, constant_names: dict[int, str]) -> None:
        self.prefix = prefix
        self.tables: list[str] = []
        self.helpers: dict[str, str] = {}
        self._constant_names = constant_names
        self._known: dict[tuple[str, bytes], str] = {}
        self._names = Names("predict", "level", "restrict")

    def new_name(self, wanted: str) -> str:
        """Return an unused name at file scope."""
        return f"{self.prefix}_{self._names.new(wanted)}"

    def helper(self, kind: str, dtype: np.dtype = _INT) -> str:
        """Return the name of one of `HELPERS`, for a type."""
        real = c_text.type_name(dtype)
        key = f"{kind}_{real}" if dtype.kind == "f" else kind
        name = f"{self.prefix}_{key}"
        if name not in self.helpers:
            self.helpers[name] = Template(HELPERS[kind]).substitute(
                name=name,
                real=real,
                f="f" if real == "float" else "",
                prefix=self.prefix,
                or_nan=" || isnan(b)" if dtype.kind == "f" else "",
            )
        return name

    def vector(self, values: np.ndarray, wanted: str = "table") -> str:
        """Return the name of a constant vector."""
        key = values.dtype.name, values.tobytes()
        if key not in self._known:
            own = self._constant_names.get(id(values), self._constant_names.get(id(values.base)))
            name = self._known[key] = self.new_name(own or wanted)
            declaration = f"{c_text.type_name(values.dtype)} {name}[{values.size}]"
            self.tables.append(c_text.table(declaration, c_text.numbers(values)))
        return self._known[key]

    def by_member(self, arrays: list[np.ndarray], wanted: str) -> str:
        """Return the name of a table with one array for each member."""
        name, real = self.new_name(wanted), c_text.type_name(arrays[0].dtype)
        lines = [f"static const {real} {name}[{len(arrays)}][{arrays[0].size}] = {{{{"]
        for array in arrays:
            lines += [*c_text.rows(c_text.numbers(array)), "}, {"]
        self.tables.append("\n".join([*lines[:-1], "}};"]))
        return name

    def levels(self, spellings: dict[str, int], exact: bool) -> tuple[str, int]:
        """Return the name and the length of a table of levels, in the order of their bytes."""
        # A C string ends at its first zero, so no caller can pass a text that holds one.
        usable = {text: code for text, code in spellings.items() if "\0" not in text}
        codes = {text.encode(errors="surrogatepass"): code for text, code in usable.items()}
        pairs = sorted((codes if exact else _without_other_cases(codes)).items())
        entries = [f"{{{self._string(text)}, {code}}}" for text, code in pairs]
        name = self.new_name("levels")
        self.tables.append(c_text.table(f"{self.prefix}_level {name}[{len(entries)}]", entries))
        return name, len(entries)

    def _string(self, text: bytes) -> str:
        if len(text) <= c_text.MAX_LITERAL:
            return c_text.string(text)
        name = self.new_name("long_text")
        self.tables.append(c_text.table(f"char {name}[]", c_text.characters(text)))
        return name


def _without_other_cases(codes: dict[bytes, int]) -> dict[bytes, int]:
    """Keep each level's first spelling, and those that a search in lower case would not find."""
    first = {code: text for text, code in reversed(codes.items())}
    return {
        text: code
        for text, code in codes.items()
        if text in (first[code], text.lower())
        or text != text.strip()
        or codes.get(text.lower()) != code
    }
