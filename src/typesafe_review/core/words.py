"""Splits long text into words, several times as fast as a regular expression."""

import string

SEPARATORS = (string.punctuation + string.whitespace).encode()
_TO_SPACES = bytes.maketrans(SEPARATORS, b" " * len(SEPARATORS))


def spaced(text: bytes) -> bytes:
    """`text` with a space in place of each ASCII separator, ready for `split`."""
    return text.translate(_TO_SPACES)
