"""Tells code from comments and strings, in the common languages."""

import re
from functools import cache

_EXTENSIONS = {
    "python": "py pyi",
    "script": "js jsx mjs cjs ts tsx mts cts vue svelte",
    "go": "go",
    "rust": "rs",
    "jvm": "java kt kts scala",
    "c": "c h cc cpp cxx hpp hh",
    "csharp": "cs",
    "swift": "swift",
    "php": "php",
    "ruby": "rb rake",
}
_LANGUAGES = {ending: name for name, endings in _EXTENSIONS.items() for ending in endings.split()}

# Each also matches when it is never closed, so that no text is scanned twice.
_DOUBLE = r'"(?:[^"\\\n]++|\\.)*+"?'
_SINGLE = r"'(?:[^'\\\n]++|\\.)*+'?"
_LONG = r'"""(?:[^"\\]++|\\.|"(?!""))*+(?:""")?'
_LONG_SINGLE = _LONG.replace('"', "'")
_BACKTICKS = r"`(?:[^`\\]++|\\.)*+`?"
_CHARACTER = r"'(?:\\[^\n][^'\n]{0,8}|[^'\\\n])'"
_SLASHES = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_HASH = r"#[^\n]*"
_REGEX = r"/(?:(?<=[(=,:]/)|(?<=[(=,:|&] /))(?:[^/\\\n\[]|\\.|\[[^\]\n]{0,80}\]){1,200}+/"
_NOT_CODE = {
    "python": (_HASH, _LONG, _LONG_SINGLE, _DOUBLE, _SINGLE),
    "script": (_SLASHES, _DOUBLE, _SINGLE, _BACKTICKS, _REGEX),
    "go": (_SLASHES, _DOUBLE, _CHARACTER, r"`[^`]*`?"),
    "rust": (_SLASHES, r'r#"(?:.*?"#|.*)', r'"(?:[^"\\]++|\\.)*+"?', _CHARACTER),
    "php": (_SLASHES, _HASH, _DOUBLE, _SINGLE),
    "ruby": (_HASH, _DOUBLE, _SINGLE),
}
_C_LIKE = (_SLASHES, _LONG, _DOUBLE, _CHARACTER)


def language_of(path: str) -> str | None:
    """The language of a file of code. Names are followed only within one language."""
    return _LANGUAGES.get(path.rpartition(".")[2].lower())


def patterns_for(language: str) -> list[str]:
    """Git's patterns for a language's files."""
    return [f"*.{ending}" for ending in _EXTENSIONS[language].split()]


def code_of(text: str, language: str) -> str:
    """The text with spaces for its comments and strings. Everything else keeps its place."""

    def blank(match: re.Match[str]) -> str:
        literal, start = match[0], match.start()
        prefix = text[max(0, start - 2) : start].lower()
        is_formatted = language == "python" and (prefix[-1:] == "f" or prefix == "fr")
        if literal[0] == "`" or (is_formatted and literal[0] != "#"):
            slot = r"(?<=\$)(\{[^{}'\"`]*)" if literal[0] == "`" else r"(?<!\{)(\{[^{}'\":!]*)"
            parts = re.split(slot, literal)
            return "".join(f" {p[1:]}" if i % 2 else _spaces(p) for i, p in enumerate(parts))
        return _spaces(literal)

    return _not_code(language).sub(blank, text)


def _spaces(text: str) -> str:
    return "\n".join(" " * len(line) for line in text.split("\n"))


@cache
def _not_code(language: str) -> re.Pattern[str]:
    return re.compile("|".join(_NOT_CODE.get(language, _C_LIKE)), re.DOTALL)
