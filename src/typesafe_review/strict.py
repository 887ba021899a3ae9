"""Turns parsed TOML into attrs classes, converting nothing: "false" is no boolean, "ab" no list.

A coding agent's hook does this for every event, and cattrs would take a tenth of its time.
"""

from collections.abc import Mapping, Sequence
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

import attrs

T = TypeVar("T")
_SHAPES: dict[Any, tuple[str, tuple[type, ...]]] = {
    bool: ("true or false", (bool,)),
    int: ("a whole number", (int,)),
    float: ("a number", (int, float)),
    str: ("a string", (str,)),
    **dict.fromkeys((list, tuple, Sequence), ("a list", (list,))),
    **dict.fromkeys((dict, Mapping), ("a table", (dict,))),
}


def structure(raw: object, cls: type[T], name: str = "") -> T:
    """Raises ValueError, naming each unknown or mistyped key under the table called `name`."""
    problems: list[str] = []
    value: T = _read(raw, cls, name, problems)
    if problems:
        raise ValueError("; ".join(problems))
    return value


def _read(raw: Any, cls: Any, key: str, problems: list[str]) -> Any:
    try:
        return _convert(raw, cls, key, problems)
    except (ValueError, OverflowError) as error:
        problems.append(f"{key.lstrip('.')}: {error}" if key else str(error))
        return None


def _convert(raw: Any, cls: Any, key: str, problems: list[str]) -> Any:
    kind, inner = get_origin(cls) or cls, get_args(cls)
    if kind is Any or (raw is None and NoneType in inner):
        return raw
    if kind in (Union, UnionType):  # with None
        return _convert(raw, inner[0], key, problems)
    if kind is Literal:
        if raw not in inner:
            raise ValueError(f"must be {' or '.join(map(repr, inner))}")
        return raw
    description, types = _SHAPES[dict if attrs.has(kind) else kind]
    if type(raw) not in types:
        raise ValueError(f"must be {description}")
    if attrs.has(kind):
        return _instance(raw, kind, key, problems)
    if isinstance(raw, dict):
        return {k: _read(item, inner[1], f"{key}[{k!r}]", problems) for k, item in raw.items()}
    if isinstance(raw, list):
        items = [_convert(item, inner[0], key, problems) for item in raw]
        return items if kind is list else tuple(items)
    return kind(raw)


def _instance(raw: dict[str, Any], cls: Any, key: str, problems: list[str]) -> Any:
    fields, values, earlier = attrs.fields_dict(attrs.resolve_types(cls)), {}, len(problems)
    for name, field in fields.items():
        if name in raw:
            values[name] = _read(raw[name], field.type, f"{key}.{name}", problems)
        elif field.default is attrs.NOTHING:
            problems.append(f"{key}.{name}: is required".lstrip("."))
    if unknown := ", ".join(map(repr, sorted(raw.keys() - fields.keys()))):
        raise ValueError(f"unknown key {unknown} (known: {', '.join(fields)})")
    return cls(**values) if len(problems) == earlier else None
