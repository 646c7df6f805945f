"""Numbers as text: signs, units, thousands marks, and a decimal point or comma."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

_MINUS = "\\-\N{MINUS SIGN}\N{EN DASH}"
_SPACERS = " '_\xa0\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_CURRENCY = "[$¢-¥֏৳฿₠-⃀﷼＄￠￡￥￦]"  # noqa: RUF001
# Any three capitals would take in codes such as "SKU 12".
_CURRENCY_NAMES = (
    "USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RON|RUB|UAH|TRY|ILS|AED|SAR|"
    r"INR|PKR|IDR|MYR|SGD|HKD|TWD|KRW|THB|PHP|VND|BRL|MXN|ARS|CLP|COP|ZAR|NGN|KES|EGP|Rs\.?|kr\.?"
)
_NUMBER = re.compile(
    rf"""\s*'?(?P<bracket>\()?\s*(?P<sign>[+{_MINUS}])?\s*
    (?P<prefix>[A-Z]{{0,3}}{_CURRENCY}|%|{_CURRENCY_NAMES})?\s*
    (?P<late_sign>[+{_MINUS}])?
    (?P<digits>[.,]?[01](?:[01.,{_SPACERS}]*[01])?\.?)(?P<exponent>[eE][-+]?[01]+)?\s*
    (?P<suffix>(?:[^\W\d_]|[%‰°℃℉/]|{_CURRENCY})(?:[^\d\s()]{{0,11}}(?:(?<=m)1)?))?
    \s*(?(bracket)\))\s*""",
    re.VERBOSE,
)
# Thousands come in threes, or in twos before the last three as in India.
_DIGITS = {
    point: re.compile(
        rf"(?:[01]*|1{{1,3}}([{other}{_SPACERS}])(?:(?:111\1)*|(?:11\1)*)111)(?:[{point}][01]*)?"
    )
    for point, other in (".,", ",.")
}
_ORDINALS = ("st", "nd", "rd", "th")
_EXACT_DIGITS = 15
_FEW_GROUPED = 10  # rows like 1,234 beside plain integers, which could be decimals by chance


class NumberShape(NamedTuple):
    """How texts of one shape are read. There is a template for each decimal mark that fits them.

    A `quantity` has a fraction, a thousands mark or a unit, which 12B lacks. A likely `code` is
    digits alone, with leading zeros or more of them than a float holds.
    """

    unit: str
    templates: dict[str, bytes]
    quantity: bool
    code: bool

    @property
    def ambiguous(self) -> bool:
        """Whether the value depends on the decimal mark."""
        return len(set(self.templates.values())) > 1

    def template(self, decimal: str) -> bytes:
        """Return the template for a decimal mark, or else the only one that fits."""
        return self.templates.get(decimal) or next(iter(self.templates.values()))


@lru_cache(maxsize=1 << 13)
def number_shape(shape: str) -> NumberShape | None:
    """Return how texts of this shape are read as numbers, or None if they are none."""
    found = _NUMBER.fullmatch(shape)
    if found is None or found["suffix"] in _ORDINALS:
        return None
    signs = [name for name in ("bracket", "sign", "late_sign") if found[name]]
    marks = [mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(found["digits"])]
    if len(signs) > 1 or not marks:
        return None
    negative = bool(signs) and found[signs[0]] != "+"
    unit = _unit(f"{found['prefix'] or ''} {found['suffix'] or ''}")
    whole, bare = found["digits"].isdigit(), shape.strip()
    return NumberShape(
        unit,
        {mark: _template(found, mark, negative) for mark in marks},
        quantity=not whole or (bool(unit) and not (len(unit) == 1 and unit.isalpha())),
        code=bare.isdigit() and (bare.startswith("01") or len(bare) > _EXACT_DIGITS),
    )


def is_money(unit: str) -> bool:
    """Tell whether a unit has a currency sign."""
    return re.search(_CURRENCY, unit) is not None


def decimal_mark(
    shapes: Mapping[str, int], examples: Mapping[str, str], settled: str, label: str
) -> str:
    """Return the decimal mark that the rows of these shapes show, or "" if none of them has one."""
    forms = {shape: form for shape in shapes if (form := number_shape(shape))}
    shown = {mark for form in forms.values() if len(form.templates) == 1 for mark in form.templates}
    shown |= set(settled)
    open_shapes = [shape for shape, form in forms.items() if form.ambiguous]
    if len(shown) == 1 or not open_shapes:
        return shown.pop() if len(shown) == 1 else settled
    first = open_shapes[0]
    mark, unit = "," if "," in first else ".", forms[first].unit
    if not shown and all(mark in shape for shape in open_shapes):
        if mark == "." and (not is_money(unit) or unit in "$£"):
            return "."
        many = sum(shapes[shape] for shape in open_shapes) >= _FEW_GROUPED
        if mark == "," and (is_money(unit) or (many and len(forms) > len(open_shapes))):
            return "."  # money has no three decimals, and decimals would not be three or none
    text = examples[first]
    whole, rest = re.findall(r"\d+", text)[:2]
    raise ValueError(
        f"{label} has {text!r}, which could be {whole}{rest} or {whole}.{rest}: convert it to "
        f"numbers first, as pandas.read_csv does with thousands={mark!r} or decimal={mark!r}"
    )


def _unit(text: str) -> str:
    """Spell a unit in one way, so that "1 Year" and "2 years" have the same."""
    unit = unicodedata.normalize("NFKC", text).strip().casefold()
    return re.sub(r"(?<=[a-z]{3})s$", "", unit)


def _template(found: re.Match[str], point: str, negative: bool) -> bytes:
    kept = [" "] * len(found.string)
    if negative:
        kept[0] = "-"
    for at in range(*found.span("digits")):
        kept[at] = {"0": "1", "1": "1", point: "."}.get(found.string[at], " ")
    for at in range(*found.span("exponent")):
        kept[at] = found.string[at].lower()
    sizes = (len(character.encode(errors="surrogatepass")) for character in found.string)
    return "".join(map(str.ljust, kept, sizes, strict=True)).encode()
