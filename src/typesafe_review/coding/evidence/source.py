"""`Source`: the names that a file declares, imports and mentions. It reads unfinished code too."""

import re
from bisect import bisect
from collections.abc import Iterator
from typing import NamedTuple

from ...core.lazy import lazy
from .languages import code_of, language_of

_MAX_LINE = 400
_EXPORTS = "module.exports"
_NAME = r"([A-Za-z_$][\w$]*+)"
_MODIFIERS = (
    r"(?:(?:export|default|declare|pub(?:\([\w ]+\))?|public|private|protected|internal|static"
    r"|final|abstract|async|override|open|sealed|data|readonly|unsafe|inline|virtual|partial"
    r"|suspend|extern|get|set|const(?= (?:fn|enum)\b)) +(?=[\w*#$]))*+"
)
_TYPE = re.compile(
    rf"{_MODIFIERS}(?:(?:class|interface|trait|struct|enum|namespace|module|mod|object|record"
    rf"|protocol|extension) +{_NAME}(?=[^(]*$|\(| *[:{{<\[]| +(?:extends|implements)\b)"
    rf"|impl\b(?:.* for|<[^>]*>)? *{_NAME}|type +{_NAME}\S* +(?=(?:struct|interface) \{{$))"
)
_OBJECT = re.compile(rf"(?:(?:export )?(?:const|let|var) +{_NAME}|module\.exports) *= *\{{$")
_KEYWORD = re.compile(
    rf"{_MODIFIERS}(?:def|function\*?|func|fn|fun|type|const|let|var|val|#define) +"
    rf"(?:\((?:\w+ )?\*?(?P<receiver>\w+)[^)]*\) *|self\.|mut )?{_NAME}"
)
_ASSIGNED = re.compile(rf"{_NAME} *(?::[^=]+)?=(?!=)|{_NAME}: *(?:[\w.]+(?:\[.*| *\|.*)?)?$")
_ATTACHED = re.compile(rf"(?:(?:module\.)?exports|{_NAME}\.prototype)\.{_NAME} *=(?!=)")
_FIELD = re.compile(rf"{_MODIFIERS}(?:mut )?{_NAME} *:(?!:)")
_VARIANT = re.compile(r"([A-Z]\w*+) *(?:[,;=({]|$)")
_SCRIPT_MEMBER = re.compile(rf"{_MODIFIERS}[*#]?{_NAME}[?!]? *[(<=:]")
_TYPED = re.compile(rf"(?!return|new|else|throw)(?:[\w<>\[\],.?:*&]++ +[*&]*)+?{_NAME} *[(=;{{]")
METHOD = re.compile(r"^[^=:]*\(|[=:] *(?:async\b|function\b|\($)|=>")
_ANNOTATIONS = re.compile(r"^(?:@(?!interface)[\w.]++(?:\([^()]*\))? +(?=\w))+")
_CONTINUATION = re.compile(r"[{)\]>]|(?:public|private|protected):$|#(?:if|el|endif)|where$")
_NO_SCOPE = re.compile(r"(?:if|elif|else|try|except|finally|with)\b|(?:var|const|type) \($")
_ATTRIBUTE = re.compile(r"self\.(\w+) *(?:: *\S|=(?!=))")
_PYTHON_IMPORT = re.compile(
    r"^[ \t]*+(?:from +([\w.]+) +)?import\b *(\([^()]*\)|(?:\\\n|[^\n])*)", re.MULTILINE
)
_SCRIPT_IMPORT = re.compile(
    r"\b(?:import|export)\s++(?:type\s++)?"
    r"((?:[\w$]++,?\s*+)?(?:\{[^{}]*+\}|\*(?: as [\w$]++)?)?)\s*+from(?= )"
    r"|\b(?:const|let|var)\s++(\{[^{}]*+\}|[\w$]++) *+= *+(?:require|await import)\("
)
_SCRIPT_MODULE = re.compile(r" *['\"]([^'\"\n]*)")
_IMPORTED = re.compile(r"(?:\btype +(?=\w))?([\w.$]+|\*)(?:(?: +as +|: *)([\w$]+))?")
_RECEIVER = re.compile(r"([\w$]*+)(?:\(\))?\s*+(?:[?!]?(?<!\.)\.|->|::)\s*+#?$")


class Declaration(NamedTuple):
    """A name that other code can use. `owner` is its class, and empty at the top of a file."""

    name: str
    owner: str = ""


class Block(NamedTuple):
    """Where a statement starts, at the top of a file or in the class `owner`."""

    start: int
    owner: str


class Import(NamedTuple):
    """`name` from `module`, known here as `alias`. The name of a whole module is "*"."""

    module: str
    name: str
    alias: str
    start: int


class Mention(NamedTuple):
    """A name in code, with the rest of its line. `receiver` is the word before its dot, if any."""

    start: int
    receiver: str | None
    before: str
    after: str


class Source:
    """One version of one file of code."""

    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text
        self.language = language_of(path) or ""

    @lazy
    def code(self) -> str:
        """The text without comments and strings."""
        return code_of(self.text, self.language)

    @property
    def declarations(self) -> dict[Declaration, str]:
        """Each with its line. What lies inside a function is left out."""
        return self._outline[0]

    def block_at(self, start: int) -> Block:
        """The function, method or other statement that holds a place."""
        blocks = self._outline[1]
        return blocks[bisect(blocks, start, key=lambda block: block.start) - 1]

    @lazy
    def _outline(self) -> tuple[dict[Declaration, str], list[Block]]:
        """The declarations and where each block starts, going by indentation."""
        found: dict[Declaration, str] = {}
        blocks, end, objects = [Block(0, "")], 0, {_EXPORTS}
        scopes: list[tuple[int, str, bool]] = [(-1, "", False)]  # indentation, class, is local
        for line in self.code.split("\n"):
            end += len(line) + 1
            code = _ANNOTATIONS.sub("", line.strip()[:_MAX_LINE])
            if not code or _CONTINUATION.match(code):
                continue
            indentation = len(line) - len(line.lstrip())
            while scopes[-1][0] >= indentation:
                scopes.pop()
            _, owner, is_local = scopes[-1]
            if is_local:
                if owner and (match := _ATTRIBUTE.match(code)):
                    found.setdefault(Declaration(match[1], owner), code)
            elif match := _TYPE.match(code):
                if name := match[1] or match[3]:
                    found.setdefault(Declaration(name, owner), code)
                is_namespace = not {"namespace", "mod"}.isdisjoint(match[0].split())
                scopes.append((indentation, "" if is_namespace else name or match[2], False))
            elif self.language == "script" and not owner and (match := _OBJECT.match(code)):
                if match[1]:
                    found.setdefault(Declaration(match[1]), code)
                    objects.add(match[1])
                scopes.append((indentation, match[1] or _EXPORTS, False))
            elif not (self.language in ("python", "go") and _NO_SCOPE.match(code)):
                is_data = owner in objects and not METHOD.search(code)
                if not is_data and (declared := self._declared_on(code, owner)):
                    found.setdefault(declared, code)
                scopes.append((indentation, owner, True))
                blocks.append(Block(end - len(line) - 1, owner))
        return found, blocks

    def _declared_on(self, code: str, owner: str) -> Declaration | None:
        if match := _KEYWORD.match(code):
            return Declaration(match[2], match["receiver"] or owner)
        if self.language in ("python", "ruby"):
            match = _ASSIGNED.match(code)
        elif self.language == "go" and not code.startswith(("package ", "import ", "func ")):
            match = re.match(_NAME, code)  # one of a group
        elif self.language == "script" and not owner:
            match = _ATTACHED.match(code)
            owner = (match and match[1]) or ""
        elif self.language == "script":
            match = _SCRIPT_MEMBER.match(code)
        elif self.language == "rust":
            match = _FIELD.match(code)
        elif self.language in ("jvm", "c", "csharp"):
            match = _TYPED.match(code)
        if owner == _EXPORTS:
            owner = ""
        elif owner and not match:
            match = _VARIANT.match(code)
        return Declaration(match[match.lastindex or 1], owner) if match else None

    def instances(self, owner: str) -> set[tuple[str, Block | None]]:
        """The variables that are plainly of a class, each with its block unless it outlives it."""
        kind = rf"(?:\w++\.)*+{re.escape(owner)}\b(?![.\w]|\(\)\.)"
        sign = r"\??(?:: *+(?:Optional\[|&(?:mut )?)?| *+:?= *+(?:new |&)?| \*?)"
        pattern = rf"(?<![\w$])(?:([\w$]++){sign}{kind}|{re.escape(owner)} [*&]?(\w++) *[,;=)])"
        found: set[tuple[str, Block | None]] = set()
        for match in re.finditer(pattern, self.code) if owner in self.code else ():
            name, block = match[1] or match[2], self.block_at(match.start())
            is_attribute = self.code.endswith(".", 0, match.start())
            lasts = is_attribute or Declaration(name, block.owner) in self.declarations
            found.add((name, None if lasts else block))
        return found

    @lazy
    def imports(self) -> list[Import]:
        """What a Python or JavaScript file imports or passes on."""
        return [
            Import(*self._parts(module, item), clause.start(group) + item.start(1))
            for clause, group, module in self._import_clauses()
            for item in _IMPORTED.finditer(clause[group])
        ]

    def _parts(self, module: str | None, item: re.Match[str]) -> tuple[str, str, str]:
        name, alias = item[1], item[2]
        if module is None:  # Python's `import a.b`
            return name, "*", alias or name.rpartition(".")[2]
        if self.language == "script" and not 0 <= item.string.find("{") < item.start():
            return module, "*", alias or name  # the importer chose this name
        return module, name, alias or name

    def _import_clauses(self) -> Iterator[tuple[re.Match[str], int, str | None]]:
        if self.language == "python":
            yield from ((match, 2, match[1]) for match in _PYTHON_IMPORT.finditer(self.code))
        elif self.language == "script":
            for match in _SCRIPT_IMPORT.finditer(self.code):
                if module := _SCRIPT_MODULE.match(self.text, match.end()):
                    yield match, match.lastindex or 1, module[1]

    def mentions(self, name: str) -> list[Mention]:
        """Each place where the code has this name as a whole word."""
        code, found = self.code, []
        for match in re.finditer(rf"{re.escape(name)}(?![\w$])", code):
            start, end = match.span()
            if start and (code[start - 1].isalnum() or code[start - 1] in "_$"):
                continue
            lead = code[max(0, start - 120) : start]
            is_qualified = lead.rstrip().endswith((".", "->", "::", ".#"))
            dot = _RECEIVER.search(lead) if is_qualified else None
            if dot and (lead.endswith("...") or (dot[0].rstrip()[-1] == ">" and lead[-1] == " ")):
                dot = None  # a spread, or the type that a function returns
            rest = code[end : end + 120].partition("\n")[0]
            found.append(Mention(start, dot[1] if dot else None, lead.rpartition("\n")[2], rest))
        return found

    def line_at(self, start: int) -> tuple[int, str]:
        """The number and text of the line that holds a place."""
        begin = self.text.rfind("\n", 0, start) + 1
        return self.text.count("\n", 0, start) + 1, self.text[begin:].partition("\n")[0]
