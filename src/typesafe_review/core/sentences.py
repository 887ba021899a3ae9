"""Where sentences end, in whole text and in text that is still being written."""

import re
from collections.abc import Iterator

_CANDIDATE = re.compile(r"""([.!?…؟।])["'”’)\]*_]{0,4}\s+|[。！？][」』”）]?\s*|\n\s*""")
_WORD_BEFORE = re.compile(r"(?:^|\n) {0,8}(?P<item>\d{1,2})\Z|(?P<word>[^\W\d_][\w.]*)\Z")
_NEVER_LAST = re.compile(
    r"[A-Z]|(?i:mrs?|ms|mx|drs?|dra|prof|rev|fr|sra?|jr|st|mt|ft|sgt|capt|lt|hr|mme|vs|e\.g|i\.e"
    r"|z\.b|cf|approx|ca|ext|apt|ste|ref|acct|dept|nr|tel|rs|jan|feb|apr|jun|jul|aug|sept?|oct|nov"
    r"|dec)|Mar"
)
# These end a sentence only if a capital follows.
_MAYBE_LAST = re.compile(
    r"(?i:[a-z]{1,2}(?:\.[a-z])+|etc|inc|ltd|co|corp|ave|rd|blvd|no|min|hrs|oz|lbs?|mon|tues?|wed"
    r"|thu(?:rs)?|fri|sat|sun)"
)
LOOKBACK = 8  # how far before the end of a growing text a new sentence end can begin


def sentence_ends(text: str, start: int = 0) -> Iterator[int]:
    """The offset after each sentence that is certainly complete, its trailing space included."""
    for found in _CANDIDATE.finditer(text, start):
        if found[1] != "." or _is_full_stop(text, found):
            yield found.end()


def _is_full_stop(text: str, found: re.Match[str]) -> bool:
    before = _WORD_BEFORE.search(text, max(0, found.start() - 16), found.start())
    if before is None or "\n" in found[0]:
        return True
    if before["item"] or _NEVER_LAST.fullmatch(before["word"]):
        return False
    upcoming = text[found.end() : found.end() + 4].lstrip("\"'“*_")
    return not _MAYBE_LAST.fullmatch(before["word"]) or upcoming[:1].isupper()


def sentences(text: str) -> list[str]:
    """The sentences and lines of a finished text, stripped."""
    ends = list(sentence_ends(text))
    pieces = (text[start:end].strip() for start, end in zip([0, *ends], [*ends, None], strict=True))
    return [piece for piece in pieces if piece]
