"""The missed call site probe: a name that a change removed, and that is still in use."""

import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from .changes import Versions, is_generated, read_text
from .git import Git, Incomplete
from .languages import language_of, patterns_for
from .references import Removed, module_path, stale_mentions
from .source import METHOD, Declaration, Source

MAX_NAMES = 5
MAX_HITS = 10
_MAX_SEARCHED = 40
_MAX_FILES_FOR_A_NAME = 200
_MAX_NEW_NAMES = 5
_UNPACKED = re.compile(r"(?m)^(?:(?:export )?(?:const|let) [\[{][^=;]{0,400}|\(?\w++,[\w ,()*]*)=")
_KEYWORDS = frozenset(
    "for while switch catch return else case default new self this super main init constructor "
    "function async await static class type import export from None null true false".split()
)


class Hit(NamedTuple):
    """A line that still uses a removed name."""

    path: str
    line: int
    text: str


class Probe(NamedTuple):
    """The hits by name. Unless `is_complete`, there may be more."""

    missed: dict[str, list[Hit]]
    is_complete: bool = True


def probe(git: Git, versions: Sequence[Versions]) -> Probe:
    """Look for uses of whatever these files no longer declare. Raises `Incomplete`."""
    pairs = [(Source(v.path, v.before), Source(v.path, v.after)) for v in versions]
    # Names that had users in the changed files come first; most of the others are tests.
    gone = list(_removed(git, pairs))
    if len(gone) > _MAX_SEARCHED:
        words = Counter(word for v in versions for word in re.findall(r"[\w$]+", v.before))
        gone.sort(
            key=lambda removed: (
                words[removed.name] < 2,
                not removed.is_renamed,
                bool(removed.owner),
            )
        )
    searched, is_complete = gone[:_MAX_SEARCHED], len(gone) <= _MAX_SEARCHED
    sources: dict[str, Source | None] = {after.path: after for _, after in pairs}
    files = _files_by_name(git, searched)
    deleted = {version.path for version in versions if not version.after}
    missed: dict[str, list[Hit]] = {}
    for removed in sorted(searched, key=lambda r: (not r.is_renamed, len(files[r.name]))):
        if len(missed) == MAX_NAMES:
            break
        if time.monotonic() > git.deadline:
            return Probe(missed, False)
        language = language_of(removed.homes[0])
        paths = [path for path in files[removed.name] if language_of(path) == language]
        for path in paths[:_MAX_FILES_FOR_A_NAME]:
            if path not in sources:
                text = read_text(git.root, path)
                sources[path] = None if text is None else Source(path, text)
        read = [source for path in paths[:_MAX_FILES_FOR_A_NAME] if (source := sources[path])]
        saw_all = len(read) == len(paths)
        is_complete &= saw_all
        heirs = {module_path(path) for path in paths}  # as when `a.js` becomes `a.ts`
        homes = [h for h in removed.homes if h not in deleted or module_path(h) not in heirs]
        stale = stale_mentions(removed._replace(homes=tuple(homes)), read, saw_all=saw_all)
        if homes and (hits := _hits(stale)):
            missed.setdefault(removed.name, hits)
    return Probe(missed, is_complete)


def _hits(places: Iterator[tuple[Source, int]]) -> list[Hit]:
    hits: set[Hit] = set()
    for source, start in places:
        hits.add(Hit(source.path, *source.line_at(start)))
        if len(hits) == MAX_HITS:
            break
    return sorted(hits)


def _removed(git: Git, pairs: list[tuple[Source, Source]]) -> Iterator[Removed]:
    for before, after in pairs:
        for declared in before.declarations:
            if time.monotonic() > git.deadline:
                raise Incomplete
            name = declared.name
            if declared in after.declarations or not _is_telling(name):
                continue
            if declared.owner:
                if member := _removed_member(declared, before, after, pairs):
                    yield member
            elif not (_offers(after, name) or _stars(after) - _stars(before)):
                others = [
                    new.path
                    for old, new in pairs
                    if name in old.text and _offers(old, name) and not _offers(new, name)
                ]
                homes = tuple(dict.fromkeys([before.path, *others]))
                new_names, receivers = _new_names(declared, before, after), _receivers(name, pairs)
                swapped = receivers & _gained(new_names, pairs)
                yield Removed(name, homes, receivers, bool(new_names), swapped)


def _is_telling(name: str) -> bool:
    return len(name) >= 3 and name not in _KEYWORDS and not re.fullmatch(r"__\w+__", name)


def _stars(source: Source) -> set[str]:
    """The modules that it takes every name from. A new one may supply a name that went."""
    return {item.module for item in source.imports if item.alias == "*"}


def _offers(source: Source, name: str) -> bool:
    """Whether the name is there at the top of a file, or may well be."""
    if name not in source.text:
        return False
    if Declaration(name) in source.declarations:
        return True
    if any(item.alias == name for item in source.imports):
        return True
    word = re.escape(name)
    if any(re.search(rf"\b{word}\b", targets) for targets in _UNPACKED.findall(source.code)):
        return True
    if Declaration("__getattr__") in source.declarations:
        return re.search(f"['\"]{word}['\"]", source.text) is not None
    renamed = rf"\bas {word} *[,}}\n]" + rf"|\b{word}:" * ("module.exports" in source.code)
    return source.language == "script" and re.search(renamed, source.code) is not None


def _removed_member(
    declared: Declaration, before: Source, after: Source, pairs: list[tuple[Source, Source]]
) -> Removed | None:
    name, owner = declared
    header = after.declarations.get(Declaration(owner))
    if header is None and not any(other.owner == owner for other in after.declarations):
        return None  # the class went too, and its own name is followed
    if Declaration("__getattr__", owner) in after.declarations:
        return None
    receivers = _receivers(name, pairs)
    parents = re.search(r"\bextends\b.*|^ *[(:<].*", (header or "").partition(owner)[2])
    bases = frozenset(re.findall(r"\w+", parents[0] if parents else "")) - {"object"}
    if name.startswith("__"):  # Python keeps such a name from subclasses
        bases = frozenset()
    new_names = _new_names(declared, before, after)
    swapped = receivers & _gained(new_names, pairs)
    is_replaced = any(d.owner == owner and d not in before.declarations for d in after.declarations)
    is_own = name.startswith("_") or is_replaced or bool(receivers - {"self", "this"})
    line = before.declarations[declared]
    return Removed(
        name,
        (before.path,),
        receivers,
        is_renamed=bool(new_names),
        swapped=swapped - {"self", "this", "cls", "super"},
        owner=owner,
        is_method=before.language == "ruby" or bool(METHOD.search(line)),
        bases=bases,
        inherits=bool(bases) and ("super" in receivers - swapped or not is_own),
        delegates=_delegates(declared, before),
    )


def _new_names(declared: Declaration, before: Source, after: Source) -> list[str]:
    """What it may have been renamed to: the new names that are declared in the same words."""
    line = before.declarations[declared]
    names = (
        other.name
        for other, text in after.declarations.items()
        if other.owner == declared.owner
        and other not in before.declarations
        and text in (line.replace(declared.name, other.name, count) for count in (1, -1))
    )
    return list(islice(names, _MAX_NEW_NAMES))


def _delegates(declared: Declaration, source: Source) -> frozenset[str]:
    mentions = source.mentions(declared.name)
    blocks = (source.block_at(mention.start) for mention in mentions if mention.receiver is None)
    own = {block for block in blocks if block.owner == declared.owner}
    return frozenset(
        m.receiver
        for m in mentions
        if m.receiver and m.before.endswith(f".{m.receiver}.") and source.block_at(m.start) in own
    )


def _receivers(name: str, pairs: list[tuple[Source, Source]]) -> frozenset[str]:
    uses: Counter[str] = Counter()
    for old, new in pairs:
        if name in old.text:
            uses.update(m.receiver for m in old.mentions(name) if m.receiver)
            uses.subtract(m.receiver for m in new.mentions(name) if m.receiver)
    return frozenset(+uses)


def _gained(names: list[str], pairs: list[tuple[Source, Source]]) -> set[str]:
    """The receivers in the uses that the change added."""
    undone = [(new, old) for old, new in pairs]
    return {receiver for name in names for receiver in _receivers(name, undone)}


def _files_by_name(git: Git, gone: Sequence[Removed]) -> dict[str, dict[str, None]]:
    files: dict[str, dict[str, None]] = defaultdict(dict)
    if not gone:
        return files
    names = [word for name in {removed.name for removed in gone} for word in ("-e", name)]
    languages = {language_of(removed.homes[0]) or "" for removed in gone}
    patterns = [pattern for language in languages for pattern in patterns_for(language)]
    search = ("-z", "-o", "-w", "-F", "--text", "--no-textconv", *names, "--", *patterns)
    output = git.run("grep", "--untracked", *search, statuses=(0, 1))
    # That leaves out the files that match an ignore pattern, even the tracked ones.
    if git.run("ls-files", "--cached", "--ignored", "--exclude-standard", "--", *patterns):
        output += git.run("grep", *search, statuses=(0, 1))
    for path, name in re.findall(r"([^\0]*)\0([^\n]*)\n", os.fsdecode(output)):
        if not is_generated(path):
            files[name][path] = None
    return files
