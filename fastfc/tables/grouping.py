"""Which of a column's spellings are one level."""

from collections import Counter, defaultdict

import numpy as np

from fastfc._typing import Array
from fastfc.tables.text.levels import match_key, tidy

# Beside a commoner spelling, another is in real use if it has this share of that one's rows,
# within these bounds.
_REAL_SHARE, _REAL_ROWS = 0.1, (3, 20)
_CODE_LENGTH = 3  # up to which case often tells things apart, as in grades and units


def group_spellings(
    texts: list[str], rows: Array, least: int, most: int
) -> tuple[list[str], list[str], int]:
    """Return the levels that have `least` rows, their other spellings, and the rows of them all.

    Beyond `most` levels, the commonest are kept. Their order does not depend on their case.
    """
    keys, counts = list(map(match_key, texts)), rows.tolist()
    sizes = Counter(keys)
    shared: dict[str, Counter[str]] = defaultdict(Counter)
    levels = []
    for key, text, count in zip(keys, texts, counts, strict=True):
        if sizes[key] > 1:
            shared[key][text] += count
        elif count >= least:
            levels.append((key, text, count))
    groups = {key: _by_tidy_text(own) for key, own in shared.items() if own.total() >= least}
    habit = _varies_by_habit(groups, [key for key, _, _ in levels])
    for key, spellings in groups.items():
        levels += [(key, text, count) for text, count in _in_real_use(spellings, habit)]
    if len(levels) > most:
        levels = sorted(levels, key=lambda level: (-level[2], level))[:most]
    levels.sort()
    names = [text if key else "" for key, text, _ in levels]
    kept = {key for key, _, _ in levels} if groups else set()
    aliases = {text for key in groups.keys() & kept for text in shared[key]}
    aliases = aliases.difference(names) if aliases else aliases
    return names, sorted(aliases), sum(count for _, _, count in levels)


def _by_tidy_text(spellings: Counter[str]) -> list[tuple[str, int]]:
    """Join those that differ in padding or Unicode form alone. The commonest come first."""
    names: dict[str, str] = {}
    joined: Counter[str] = Counter()
    for text, count in sorted(spellings.items(), key=_commonest):
        joined[names.setdefault(tidy(text), text)] += count
    return sorted(joined.items(), key=_commonest)


def _commonest(spelling: tuple[str, int]) -> tuple[int, str]:
    return -spelling[1], spelling[0]


def _varies_by_habit(groups: dict[str, list[tuple[str, int]]], lone: list[str]) -> bool:
    """Tell whether most of a column's words come in several cases, which then mean nothing."""
    varied = sum(len(spellings) > 1 and _is_word(key) for key, spellings in groups.items())
    return varied > 1 and 2 * varied > sum(map(_is_word, [*groups, *lone]))


def _is_word(key: str) -> bool:
    return len(key) > _CODE_LENGTH and key[0].isalpha() and not any(map(str.isdigit, key))


def _in_real_use(spellings: list[tuple[str, int]], habit: bool) -> list[tuple[str, int]]:
    """Return the spellings that are levels of their own. The first has the rows of the rest."""
    (first, most), *others = spellings
    enough = np.clip(_REAL_SHARE * most, *_REAL_ROWS)
    real = [] if habit else [(text, count) for text, count in others if count >= enough]
    rest = sum(count for _, count in spellings) - sum(count for _, count in real)
    return [(first, rest), *real]
