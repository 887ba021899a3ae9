"""JSON as it is sent to a judge."""

import json

import orjson

# Masking cannot see into other objects, so they are refused and not written out.
_PLAIN_ONLY = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME


def to_json(value: object) -> bytes:
    """Compact UTF-8. Lone surrogates, which the service refuses, become "?"."""
    try:
        return orjson.dumps(value, option=_PLAIN_ONLY)
    except TypeError:  # orjson takes no surrogate, no huge integer and no key but a string
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        return text.encode(errors="replace")
