"""The distinct values of a column, with the work on them that all its rows share."""

import datetime
import enum
import numbers
import re
import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fastfc._typing import Array
from fastfc.tables.native._cells import Texts, find_shapes
from fastfc.tables.text.levels import spell

_FOREIGN_DIGIT = re.compile(r"(?![0-9])\d")


class Form(enum.Enum):
    """What a value is, if it is no text."""

    NUMBER = "numbers"
    DATE = "dates"
    DURATION = "durations"
    VECTOR = "vectors"
    OTHER = "objects"


Shape = str | Form


def has_digits(shape: Shape) -> bool:
    """Tell whether the texts of a shape have digits."""
    return isinstance(shape, str) and ("1" in shape or "0" in shape)


def is_single(value: Any) -> bool:
    """Tell one value from a column or a vector of them."""
    return isinstance(value, (str, bytes)) or not hasattr(value, "__len__")


def form_of(value: Any) -> Form:
    """Tell what a value that is no text is."""
    if isinstance(value, (datetime.timedelta, datetime.time, np.timedelta64)):
        return Form.DURATION
    if isinstance(value, (numbers.Number, np.bool_)):
        return Form.OTHER if isinstance(value, complex) else Form.NUMBER
    if isinstance(value, (datetime.date, np.datetime64)) or type(value).__name__ == "Period":
        return Form.DATE
    return Form.OTHER


@dataclass(eq=False)
class Values:
    """Distinct values: first the `texts`, and then the other `objects`.

    In a long column whose texts nearly all differ, one may occur twice.

    `readings` keeps what a kind of column has made of them, so that nothing is parsed twice.
    """

    texts: Texts
    objects: list[Any] = field(default_factory=list)
    readings: dict[Any, Any] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.texts) + len(self.objects)

    def __getitem__(self, position: int) -> Any:
        texts = len(self.texts)
        return self.texts[position] if position < texts else self.objects[position - texts]

    def take(self, positions: Array) -> list[Any]:
        """Return some of the values."""
        return (
            [self[at] for at in positions.tolist()] if self.objects else self.texts.take(positions)
        )

    @cached_property
    def spelled(self) -> Texts:
        """Each value as text."""
        return Texts([*self.texts, *map(spell, self.objects)]) if self.objects else self.texts

    @property
    def plain_texts(self) -> Texts:
        """The texts, with the digits of any script as 0 to 9."""
        return self._shaped[0]

    @property
    def shapes(self) -> list[Shape]:
        """The distinct shapes of the texts, and the forms of the other values."""
        return self._shaped[1]

    @property
    def shape_codes(self) -> Array:
        """Each value's position in `shapes`."""
        return self._shaped[2]

    @cached_property
    def _shaped(self) -> tuple[Texts, list[Any], Array]:
        texts = self.texts
        shapes, codes = find_shapes(texts)
        if not (joined := "".join(shapes)).isascii() and _FOREIGN_DIGIT.search(joined):
            texts = Texts(map(_with_plain_digits, texts))
            shapes, codes = find_shapes(texts)
        if not self.objects:
            return texts, shapes, codes
        forms = list(Form)
        own = [len(shapes) + forms.index(form_of(value)) for value in self.objects]
        return texts, [*shapes, *forms], np.concatenate([codes, own])


def _with_plain_digits(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).replace("\N{ARABIC DECIMAL SEPARATOR}", ".")
    return _FOREIGN_DIGIT.sub(lambda digit: str(int(digit[0])), text)
