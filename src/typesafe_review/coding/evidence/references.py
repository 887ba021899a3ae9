"""Which mentions of a removed name still mean the thing that was removed.

There are no types to go by, so a mention that could mean something else is let go.
"""

import builtins
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from .source import METHOD, Declaration, Import, Mention, Source

_WITH_IMPORTS = ("python", "script")
_UNKNOWN = "?"
_COMPOUND = re.compile(r"[a-z][A-Z]|_")
_SELF = ("self", "this", "cls", "$this")
_GLOBALS = {
    "python": frozenset(dir(builtins)),
    "script": frozenset(
        "fetch Request Response Headers URL URLSearchParams crypto Buffer process console Event "
        "Error File Blob FormData WebSocket Record Map Set Promise Node Element Text Body Cache "
        "window document global require module exports atob btoa describe test expect".split()
    ),
}
# Members of the standard types, which any object may have.
_COMMON_MEMBERS = frozenset(
    [name for kind in (str, dict, list, set, Path) for name in dir(kind)]
    + "close open read write flush send name path value data text json type size length push map "
    "filter forEach has delete set then catch slice includes toString toJSON valueOf equals "
    "hashCode len iter next clone new run start stop String Error Close constructor".split()
)
_DEFINES = re.compile(
    r"\b(?:def|class|function\*?|func|fn|fun|type|const|let|var|val|as|for|lambda|interface|enum"
    r"|struct|trait|mut|define|await using) +$|^func \([^()]*\) $"
)
_METHOD_HEAD = re.compile(r"\([^()]*\)(?::[^=]+)? \{ *$")
_SIGNATURE = re.compile(
    r"\b(?:def|function|lambda|for|func|fn|fun|catch)\b|^\s*(?:const|let) [\[{]"
)


class Removed(NamedTuple):
    """A declaration that is gone.

    homes: the files that declared it or passed it on, and no longer do.
    owner: its class, if it was a member. `inherits`: a base class seems to supply the name.
    receivers: the words before its dot in the uses that the change took away.
    delegates: the attributes whose own method of that name it called.
    is_renamed: the same declaration is there under a new name.
    swapped: the receivers that the change gave the new name in place of this one.
    """

    name: str
    homes: tuple[str, ...]
    receivers: frozenset[str]
    is_renamed: bool
    swapped: frozenset[str]
    owner: str = ""
    is_method: bool = False
    bases: frozenset[str] = frozenset()
    inherits: bool = False
    delegates: frozenset[str] = frozenset()


def stale_mentions(
    removed: Removed, sources: Sequence[Source], *, saw_all: bool
) -> Iterator[tuple[Source, int]]:
    """The places that still need the name. `saw_all`: no other file mentions it."""
    mentions = {source: source.mentions(removed.name) for source in sources}
    mentions = {source: found for source, found in mentions.items() if found}
    rivals = _rivals(removed, mentions) | (set() if saw_all else {_UNKNOWN})
    if not removed.owner and (rivals or _rivals(removed._replace(owner=_UNKNOWN), mentions)):
        removed = removed._replace(swapped=frozenset())
    paths = [source.path for source in mentions]
    for source, found in mentions.items():
        # The names on such a line are those of modules, or are among the source's imports.
        is_python = source.language == "python"
        used = [m for m in found if not (is_python and re.match(r"\s*(?:from|import) ", m.before))]
        if removed.owner:
            starts = _member_uses(removed, source, used, rivals)
        else:
            starts = _top_level_uses(removed, source, used, bool(rivals), paths)
        yield from ((source, start) for start in starts)


def _rivals(removed: Removed, mentions: dict[Source, list[Mention]]) -> set[str]:
    """The owners of whatever else has the name. That of a top-level name is empty."""
    rivals = set()
    for source, found in mentions.items():
        rivals |= {
            declared.owner
            for declared in source.declarations
            if declared.name == removed.name and bool(declared.owner) == bool(removed.owner)
        }
        if removed.owner and any(
            _defines_member(mention) and mention.receiver not in removed.swapped
            for mention in found
        ):
            rivals.add(_UNKNOWN)
    return rivals


def _defines_member(mention: Mention) -> bool:
    if mention.receiver is not None:
        return bool(re.match(r" *(?::[^=]+)?=(?!=)", mention.after))
    starts_line = mention.before.strip() in ("", "async")
    is_entry = starts_line and re.match(r"\??:|\(.*\{ *$| +[\w*\[]", mention.after)
    is_variable = mention.before.endswith(("for ", "as "))
    return bool(is_entry or (_DEFINES.search(mention.before) and not is_variable))


def _member_uses(
    removed: Removed, source: Source, mentions: list[Mention], rivals: set[str]
) -> Iterator[int]:
    name, owner, is_home = removed.name, removed.owner, source.path in removed.homes
    if removed.inherits or Declaration(name, owner) in source.declarations:
        return
    knows_owner = owner in source.code
    is_shared = name in _COMMON_MEMBERS or bool(removed.delegates and not removed.is_renamed)
    is_telling = not is_shared and (
        (knows_owner and (removed.is_method or removed.is_renamed))
        or (removed.is_method and bool(_COMPOUND.search(name)))
    )
    # A rival may be its class's other part, or a base. After a rename, only a direct base counts.
    is_inherited = rivals & removed.bases if removed.is_renamed else rivals and removed.bases
    is_lost = not is_inherited and owner not in rivals
    knows_rival = any(rival in source.code for rival in rivals - {_UNKNOWN})
    modules = {item.alias for item in source.imports if item.name == "*"}
    instances = source.instances(owner)
    for mention in mentions:
        receiver, block = mention.receiver, source.block_at(mention.start)
        if receiver is None:  # the other languages need no `this`
            is_call = source.language not in _WITH_IMPORTS and mention.after.startswith("(")
            is_stale = is_call and (is_home or knows_owner) and not rivals
        elif (
            receiver in modules
            or receiver in removed.delegates
            or (_defines_member(mention) and receiver not in removed.swapped)
        ):
            is_stale = False
        elif receiver in _SELF and _is_kin(source, block.owner, owner):
            is_own = is_home and block.owner == owner and source.language in _WITH_IMPORTS
            is_stale = not is_inherited and (is_own or rivals.isdisjoint((owner, block.owner)))
        elif receiver in _SELF:
            is_stale = (is_home or is_telling) and not rivals
        elif receiver.replace("_", "").lower() == owner.lower() or (
            {(receiver, None), (receiver, block)} & instances
        ):
            is_stale = is_lost
        elif rivals:
            is_stale = receiver in removed.swapped and is_lost and not knows_rival
        else:
            is_module = mention.after.startswith(".")  # as in `package.module.name`
            is_stale = (is_telling and not is_module) or receiver in removed.receivers
        if is_stale:
            yield mention.start


def _is_kin(source: Source, name: str, owner: str) -> bool:
    """Whether a class is `owner`, or has it as its only base."""
    header = source.declarations.get(Declaration(name), "")
    return name == owner or f"({owner}):" in header or f" extends {owner} " in header


def _top_level_uses(
    removed: Removed, source: Source, mentions: list[Mention], has_namesake: bool, paths: list[str]
) -> Iterator[int]:
    """`paths` are the files that mention the name."""
    name, is_home = removed.name, source.path in removed.homes
    is_unrivalled = removed.is_renamed and not has_namesake

    def leads_home(module: str) -> bool:
        return any(_leads_to(source, module, home, not has_namesake) for home in removed.homes)

    def is_broken(module: str) -> bool:
        """A file of the project that never mentions the name can only have passed it on."""
        is_own = is_unrivalled and module.startswith(".")
        return leads_home(module) or (
            is_own and not any(_leads_to(source, module, path, True) for path in paths)
        )

    imported = [item for item in source.imports if name in (item.name, item.alias)]
    broken = [
        item
        for item in imported
        if item.name == name and is_broken(item.module) and not _is_home(item, source, removed)
    ]
    yield from (item.start for item in broken)
    if imported:
        sees_it = any(item.alias == name for item in broken)
    elif source.language in _WITH_IMPORTS:
        stars = [item.module for item in source.imports if item.alias == "*"]
        # In a script, a name that nothing here binds may be a global of its runtime.
        is_unbound = source.language == "python" and all(map(leads_home, stars))
        is_unbound |= removed.is_renamed and removed.homes[0].endswith(".d.ts")
        is_page_script = source.language == "script" and not source.imports
        is_unbound |= is_page_script and is_unrivalled and bool(_COMPOUND.search(name))
        sees_it = is_home or (is_unbound and not has_namesake)
    else:
        folders = {posixpath.dirname(home) for home in removed.homes}
        is_near = source.language != "go" or posixpath.dirname(source.path) in folders
        sees_it = is_near and not has_namesake and not _names_another(removed, mentions)
    is_known = name in _GLOBALS.get(source.language, ()) and not broken
    bindings = [mention for mention in mentions if _binds(mention, source)]
    shadowed = {source.block_at(mention.start) for mention in bindings}
    is_global = any(map(_reaches_far, bindings)) or any(map(_is_type_parameter, mentions))
    is_declared = any(
        declared.name == name
        and not (declared.owner and (source.language == "go" or METHOD.search(line)))
        for declared, line in source.declarations.items()
    )
    sees_it = sees_it and not (is_known or is_global or is_declared)
    for mention in mentions:
        if mention.receiver is None:
            is_free = source.block_at(mention.start) not in shadowed
            is_stale = sees_it and is_free and not _is_label(mention, source)
        elif source.language in _WITH_IMPORTS:
            named = [item for item in source.imports if item.alias == mention.receiver]
            is_stale = any(leads_home(_module_of(item, source)) for item in named)
            if not named:  # such as a registry of plugins
                is_stale = mention.receiver in removed.swapped
        else:
            is_stale = not has_namesake and _is_home_word(removed, mention.receiver)
        if is_stale:
            yield mention.start


def _is_home(item: Import, source: Source, removed: Removed) -> bool:
    """Whether Python imports the module that had the name, and has the same name itself."""
    module = _module_of(item, source)
    return module != item.module and _leads_to(source, module, removed.homes[0], False)


def _reaches_far(binding: Mention) -> bool:
    """Whether it is made at the top of the file, and not by a function's own signature."""
    return bool(re.match(r"(?:for|with) |(?:\w[\w, ]*)?$", binding.before))


def _is_type_parameter(mention: Mention) -> bool:
    return bool(re.search(r"\b(?:class|def|type) \w+\[(?:[\w:]+,? )*\**$", mention.before))


def _names_another(removed: Removed, mentions: list[Mention]) -> bool:
    """Whether a line such as Java's `import` or Rust's `use` brings the name from elsewhere."""
    return any(
        (path := re.match(r"\s*(?:pub )?(?:import|use|using) (.*)", mention.before))
        and not any(_is_home_word(removed, word) for word in re.findall(r"\w+", path[1]))
        for mention in mentions
    )


def _is_home_word(removed: Removed, word: str) -> bool:
    end = -2 if removed.homes[0].endswith(".go") else -1  # a Go package is its folder
    near = (re.split(r"[/.]", home)[-3:end] for home in removed.homes)
    return word in ("crate", "super") or any(word in words for words in near)


def _binds(mention: Mention, source: Source) -> bool:
    """Whether the mention makes a variable, a parameter or a function of that name."""
    if mention.receiver is not None:
        return False
    before, after, language = mention.before.strip(), mention.after, source.language
    is_cast = language == "script" and before.endswith(("as", "type"))
    if _DEFINES.search(mention.before) and not is_cast:
        return True
    is_target = re.fullmatch(r"(?:[(*]*\w+, *)*[(*]?", before)
    sign = "=" if language in ("python", "ruby") or not mention.before else ":="
    if is_target and re.match(rf"(?:, *\w+)*\)? +:?{sign}(?!=)", after):
        return True
    is_listed = before[-1:] in "(,*{" and re.match(r" *(?:[,):=?}]|$)| in\b", after)
    if language == "python":
        is_loop_variable = re.search(r"\b(?:for|lambda) (?:[(*]*\w+\)?, *)*[(*]*$", mention.before)
        is_variable = re.match(r" = " if before else r": *\S", after) and before[-1:] in "="
        is_argument = is_listed and _is_python_parameter(source, mention.start)
        return bool(is_loop_variable or is_variable or is_argument)
    is_typed = re.match(r"\??: *[\w\[{(]", after)
    is_parameter = _SIGNATURE.search(before) or re.match(r"[^()]*\)(?::[^=]*)? *=>", after)
    return bool(is_listed and (is_typed or is_parameter or _is_destructured(source, mention.start)))


def _is_python_parameter(source: Source, start: int) -> bool:
    """Whether a place lies directly between the brackets of a `def`."""
    _, found, rest = source.code[max(0, start - 4000) : start].rpartition("def ")
    depth = 0
    for bracket in re.findall(r"[][(){}]", rest):
        depth += 1 if bracket in "([{" else -1
        if depth == 0 and bracket == ")":
            return False
    return bool(found) and depth == 1


def _is_destructured(source: Source, start: int) -> bool:
    lead, rest = source.code[max(0, start - 400) : start], source.code[start : start + 400]
    opens = re.search(r"(?:\b(?:const|let|var) |\()\{[^{}()]*$", lead)
    return bool(opens and re.match(r"[^{}()]*\}(?: *[=:]|\) *(?:=>|\{))", rest))


def _is_label(mention: Mention, source: Source) -> bool:
    """Whether it is a keyword argument, a key, or the own name of a field or method."""
    if source.language == "go" and not mention.before.strip():
        return bool(re.match(r":| +[\w*\[]", mention.after))
    if mention.before.strip() in ("", "async") and _METHOD_HEAD.match(mention.after):
        return source.language == "script"
    if re.search(r"\b(?:private|protected|public|readonly|static) $", mention.before):
        return source.language == "script"
    if not mention.before.strip().endswith(("(", ",", "{")) and mention.before.strip():
        return bool(re.match(r"=(?!=)", mention.after))
    if source.language == "python":
        return bool(re.match(r"=(?!=)", mention.after))
    return bool(re.match(r"\??:(?!:)|=(?!=)", mention.after))


def _module_of(item: Import, source: Source) -> str:
    if item.name == "*" or source.language == "script":
        return item.module
    return item.module + ("" if item.module.endswith(".") else ".") + item.name


def module_path(path: str) -> str:
    """What an import calls a file: `a.js`, `a.ts` and `a/index.ts` are all `/a`."""
    return "/" + re.sub(r"(?:(?:^|/)(?:__init__|index))?(?:\.d)?\.\w+$", "", path)


def _leads_to(source: Source, module: str, home: str, through_package: bool) -> bool:
    """Whether an import names the file `home` or, `through_package`, a folder that holds it."""
    if source.language == "python":
        dots = len(module) - len(module.lstrip("."))
        module = ("./" + "../" * (dots - 1) if dots else "") + module[dots:].replace(".", "/")
    target = module_path(home)
    path = re.sub(r"(?:/index)?(?:\.[cm]?[jt]sx?)?$", "", module, count=1)
    if module.startswith("."):
        path = posixpath.normpath(posixpath.join("/", posixpath.dirname(source.path), path))
        return target == path or (through_package and target.startswith(f"{path}/"))
    if source.language == "script" and "/" not in path:  # an installed package
        return False
    path = "/" + re.sub(r"^[@~#$]\w*/", "", path)
    return target.endswith(path) or (through_package and f"{path}/" in target)
