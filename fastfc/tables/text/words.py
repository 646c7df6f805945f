"""Sentences to words, in any script."""

import re
import unicodedata

# Scripts that put no spaces between words: Thai, Lao, Tibetan, Burmese, Khmer, kana and Han.
_UNSPACED = re.compile(
    "[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]"
)
_CHARACTERS_PER_WORD = 2  # in those scripts, roughly
_TELLING_MARKS = "!?"  # count as words
_APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"


class _Spacing(dict[int, str]):
    """A table for `str.translate` that is filled as characters are met."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if character in _APOSTROPHES or category == "Cf":
            spaced = ""
        elif category == "So" or (category[0] in "LM" and _UNSPACED.match(character)):
            spaced = f" {character} "  # pairs of words then stand in for real words
        else:
            spaced = character if category[0] in "LMN" or character in _TELLING_MARKS else " "
        self[code] = spaced
        return spaced


_SPACING = _Spacing()
_ASCII_SPACING = "".join(_SPACING[code].lower().strip() or " " for code in range(128)).encode() * 2
_ASCII_DROPPED = bytes(code for code in range(128) if not _SPACING[code])


def spaced_words(text: str) -> bytes:
    """Return a text's words in lower case and UTF-8, with one space or more between them."""
    text = unicodedata.normalize("NFKC", text)
    for mark in _TELLING_MARKS:
        text = text.replace(mark, f" {mark} ")
    if text.isascii():  # for which bytes are ten times as quick
        return text.encode().translate(_ASCII_SPACING, _ASCII_DROPPED)
    return text.casefold().translate(_SPACING).encode()


def word_count(text: str) -> float:
    """Count a text's words, leaving out numbers and codes."""
    spaced, characters = _UNSPACED.subn(" ", text)
    pieces = (piece for piece in spaced.split() if not any(map(str.isdigit, piece)))
    return sum(any(map(str.isalpha, piece)) for piece in pieces) + characters / _CHARACTERS_PER_WORD
