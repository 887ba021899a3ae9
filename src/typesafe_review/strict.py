"""Turns parsed TOML into attrs classes, converting nothing: "false" is no boolean, "ab" no list."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypeAlias, TypeVar, get_args, get_origin

import attrs
import cattrs

T = TypeVar("T")
_Hook: TypeAlias = Callable[[Any, Any], Any]


def structure(raw: object, cls: type[T], name: str = "") -> T:
    """Raises ValueError, naming each unknown or mistyped key under the table called `name`."""
    try:
        return _converter.structure(raw, cls)
    except Exception as error:
        problems = cattrs.transform_error(error, name, _describe)
    located = (problem.rpartition(" @ ") for problem in problems)
    raise ValueError(
        "; ".join(f"{key.lstrip('.')}: {what}" if key else what for what, _, key in located)
    )


def _describe(error: BaseException, cls: type | None) -> str:
    if isinstance(error, cattrs.ForbiddenExtraKeysError):
        known = ", ".join(field.name for field in attrs.fields(error.cl))
        return f"unknown key {', '.join(map(repr, sorted(error.extra_fields)))} (known: {known})"
    return "is required" if isinstance(error, KeyError) else str(error)


def _only(description: str, *kinds: type, then: _Hook = lambda value, cls: cls(value)) -> _Hook:
    def hook(value: Any, cls: Any) -> Any:
        if type(value) not in kinds:
            raise ValueError(f"must be {description}")
        return then(value, cls)

    return hook


def _literal(value: Any, cls: Any) -> Any:
    if value not in get_args(cls):
        raise ValueError(f"must be {' or '.join(map(repr, get_args(cls)))}")
    return value


def _list(value: Any, cls: Any) -> Any:
    items = [_converter.structure(item, get_args(cls)[0]) for item in value]
    return items if get_origin(cls) is list else tuple(items)


def _is_a(*origins: Any) -> Callable[[Any], bool]:
    return lambda cls: get_origin(cls) in origins


_converter = cattrs.Converter(forbid_extra_keys=True)
_converter.register_structure_hook(bool, _only("true or false", bool))
_converter.register_structure_hook(int, _only("a whole number", int))
_converter.register_structure_hook(float, _only("a number", int, float))
_converter.register_structure_hook(str, _only("a string", str))
_converter.register_structure_hook_func(_is_a(Literal), _literal)
_converter.register_structure_hook_func(
    _is_a(list, tuple, Sequence), _only("a list", list, then=_list)
)
_converter.register_structure_hook_factory(
    _is_a(dict, Mapping),
    lambda cls: _only("a table", dict, then=_converter.gen_structure_mapping(cls)),
)
_converter.register_structure_hook_factory(
    attrs.has,
    lambda cls: _only("a table", dict, then=_converter.gen_structure_attrs_fromdict(cls)),
)
