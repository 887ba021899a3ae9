"""Number words as digits: "four ninety-nine" is "4 99", and "March first" is "March 1st"."""

import re
from collections.abc import Iterator

from text_to_num import alpha2digit  # type: ignore[import-untyped]

_DIGIT = "zero|one|two|three|four|five|six|seven|eight|nine"
_CARDINAL = (
    "(?:thir|four|fif|six|seven|eigh|nine)teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
    f"|ten|eleven|twelve|hundred|thousand|{_DIGIT}"
)
_ORDINAL = (
    "first|second|third|(?:four|fif|six|seven|eigh|nin|ten|eleven|twelf|twentie|thirtie)th"
    "|(?:thir|four|fif|six|seven|eigh|nine)teenth"
)
_WORD = rf"(?:{_CARDINAL}|{_ORDINAL}|[mb]illion)(?:\b|(?=ish\b))"
# "and" joins "a hundred and five", but not "between one hundred and two hundred".
_AND = rf"(?:(?<=hundred)|(?<=thousand)),? and (?!\w+ hundred)|(?<=thousand), (?={_WORD} hundred)"
_RUN = re.compile(
    r"\b(?=[adefhnostz])(?:(?<!\d )|(?<=:\d\d ))"
    rf"(?:an? (?=hundred|thousand|[mb]illion)|(?:(?:oh|double|triple)[ -](?=oh |{_DIGIT})){{0,3}})"
    rf"{_WORD}(?:(?:[ -]|{_AND})(?:(?:oh|o|double|triple|point)[ -]){{0,3}}{_WORD}"
    r"|[ -]oh\b){0,40}"
    r"|\b(?:half )?a dozen\b",
    re.IGNORECASE,
)
# Much quicker than `_RUN`, and never misses what that would find.
_HINT = re.compile(
    "one|t(?:wo|hree|en|we|hir|housand)|f(?:our|orty|ive|if|irst)|s(?:ix|even|econd)|e(?:igh|leven)"
    "|nin|hundred|illion|ze[rn]"
)
_REPEAT = re.compile(r"(double|triple) (\w+)")
_ZERO = re.compile(r"\b(?:oh|o|zero)\b")
_FIXED = {"a dozen": "12", "half a dozen": "6"}


def number_words(text: str) -> Iterator[tuple[int, int, str]]:
    """The start, the end and the digits of each run of number words."""
    for run in _RUN.finditer(text):
        yield run.start(), run.end(), _digits(run[0])


def in_digits(text: str) -> str:
    """For text in lower case."""
    if not _HINT.search(text):
        return text
    return _RUN.sub(lambda run: _digits(run[0]), text)


def _digits(run: str) -> str:
    words = run.lower().replace("-", " ").replace(",", "")
    if words in _FIXED:
        return _FIXED[words]
    if words.startswith("a "):
        words = "one" + words[1:]
    words = _REPEAT.sub(lambda m: " ".join([m[2]] * (2 if m[1] == "double" else 3)), words)
    if "point" in words:
        number, scale = re.subn(r" million$", "", _ZERO.sub("zero", words))
        return _convert(number) + " million" * scale
    # Zeros are set apart, or "nine oh five" and "seven zero zero" would lose their shape.
    return "0".join(map(_convert, _ZERO.split(words)))


def _convert(words: str) -> str:
    return str(alpha2digit(words, "en", 0))
