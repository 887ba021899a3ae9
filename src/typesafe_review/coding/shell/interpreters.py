"""Short programs given to Python, Node, Ruby or Perl, read as the commands that do the same."""

import re
from collections.abc import Iterator

from .command import Command, split_options

# Each interpreter, and its options whose value is a program.
INTERPRETERS = {"python": "-c", "node": "-e --eval -p --print", "ruby": "-e", "perl": "-e -E"}
_TEXT = r"""(?:'([^'\n]{1,500})'|"([^"\n]{1,500})")"""
# A call with a literal argument, and the command that does the same to it.
_CALLS = {
    r"(?:rmtree|rm_rf|rmSync)\(TEXT(?=[,)])": "rm -r",
    r"(?:os\.remove|os\.unlink|unlinkSync)\(TEXT\)": "rm",
    r"(?:print|log)\((?:[\w.]{0,20}readFileSync|open)\(TEXT": "cat",
    r"open\(TEXT, ?['\"][wa]b?['\"]": "tee -a",
    r"writeFileSync\(TEXT": "tee -a",
    r"print\(os\.(?:environ\[|environ\.get\(|getenv\()TEXT(?=[\])]\))": "printenv",
    r"log\(process\.env\.(\w+)\)": "printenv",
    r"(?:print\(os\.environ|log\(process\.env)\)": "printenv",
    r"\b(?:system|execSync|popen|subprocess\.\w+)\(TEXT": "eval",
}
_ANY_CALL = "|".join(f"(?P<_{n}>{call.replace('TEXT', _TEXT)})" for n, call in enumerate(_CALLS))
# Strings and comments are data, and are stepped over.
_DATA = r"""(?s:'{3}.*?'{3}|"{3}.*?"{3}|`[^`]*`)|'(?:\\.|[^'\\\n])*'?|"(?:\\.|[^"\\\n])*"?|#.*"""


def commands_in(command: Command) -> Iterator[list[str]]:
    """The words of each command that an interpreter's program stands for."""
    flags = INTERPRETERS[command.name].split()
    if command.name == "python" and command.args[:1] == ["-m"] and command.args[1:]:
        yield list(command.args[1:])
        return
    options, operands = split_options(command.args, [*flags, "-W", "-X", "-m"], stop=True)
    code = "\n".join(value for option, value in options if option in flags)
    if not code and operands[:1] in ([], ["-"]):
        code = command.stdin
    programs = list(_CALLS.values())
    for match in re.finditer(f"{_ANY_CALL}|{_DATA}", code) if code else ():
        if match.lastgroup:
            _, *texts = filter(None, match.groups())
            yield [*programs[int(match.lastgroup[1:])].split(), *texts]
