"""Where the secrets in a text are.

This runs on every request, so nothing scans with a regular expression. Plain searches find the
few places worth a look, and a pattern is tried only there.
"""

import re
import string
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

_SHAPES = {
    "jwt": r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",
    "github_token": r"gh[pousr]_[A-Za-z0-9]{16,}|github_pat_\w{20,}",
    "slack_token": r"(?:xox[abeprs]|xapp)-[\w-]{10,}",
    "aws_key": r"A[KS]IA[A-Z0-9]{16}\b",
    "google_key": r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}",
    "stripe_key": r"[sr]k_(?:live|test)_\w{10,}|whsec_\w{16,}",
    "api_key": r"(?:sk|xai|pplx|glpat|pypi|tvly|nvapi)-(?=[\w-]{0,80}[A-Z\d])[\w-]{16,}"
    r"|(?:sk|gsk|hf|npm|r8|dop_v1|shpat|shpss|lsv2_[a-z]{2}|dckr_pat|lin_api)_[A-Za-z0-9]{24}[\w-]*"
    r"|SG\.[\w-]{16,}+\.[\w-]{16,}|dapi[a-f0-9]{32}|hvs\.[\w-]{20,}",
}
# The end of a name that says that its value is secret.
_NAME = (
    r"(?:(?P<password>pass(?:word|wd|phrase|code)|(?<=[_-])pwd|(?<=;)pwd"
    r"|(?:db|smtp|mail|user|admin|root|redis|sql|ssh|ftp)_?pass|(?-i:_PASS))"
    r"|(?P<secret>secret(?:_key_base)?|credentials?)"
    r"|(?P<token>(?<!page)(?<!page_)(?<!next_)(?<!next)token|(?<=_)auth)"
    r"|(?P<key>(?:api|access|secret|private|signing|encryption|master|auth|account|client|role"
    r"|subscription)[_ -]?key|(?-i:(?<=[A-Z])_KEY)))"
)
_VALUE = (
    r"""(?:(?P<quote>\\{0,3}["'`])(?P<quoted>[^\n\0]{0,4096}?)(?<!\\)(?P=quote)"""
    r"""|\\{0,3}["'`]?(?P<bare>(?:[^\s\0"'`\\,;&]|[,;&](?![\s"']|[\w ]{1,30}=|&|$))++))"""
)
_LINK = r"""\\{0,3}["']?\]?[ \t]{0,20}(?P<link>=>|:=|=(?!=)|:(?!:))[ \t]{0,20}"""
_SOURCES = {
    "shape": r"(?:(?<![A-Za-z0-9])|(?<=\\[nt]))(?:"
    + "|".join(f"(?P<{kind}>{shape})" for kind, shape in _SHAPES.items())
    + ")",
    "name": rf"(?i){_NAME}\Z",
    "assigned": r"(?P<name>(?i:word|wd|phrase|code|s|_key_base)?)"
    rf"(?:{_LINK}|(?P<spoken> is:? | to | )(?!-)){_VALUE}",
    "placeholder": r"(?i)\$[{(]?[a-z_]+\d?(?:[})].*)?|\$\{.*|\{\{.*|\{\w*\}|%\(?\w*[%)]?s?|<.*"
    r"|\[masked.*|[\[{(]|[\W_x]*|.{0,8}(?:xxxx|\*\*\*|\.\.\.).*|(?:your|my|insert|replace)[\W_]\D*"
    r"|\W*(?:null|none|nil|true|false|yes|no|required|redacted|undefined|placeholder|todo|changeme"
    r"|expired|invalid|missing|valid|str|string|bytes|int|bool|any|secretstr|await|new)\W*",
    "code": r"(?i)[a-z_][\w.]*[(\[].*|[a-z_]+(?:\.[a-z_]+)+\W*"
    r"|[a-z_]*(?:password|token|secret|key)\W*",
    "private_key": r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----"
    r"(?P<value>(?:[\w+/=\s\\:,\"']|-(?!----))*+)",
    "auth_header": r"""(?i)authorization\\{0,3}["']?\]?\s{0,3}[:=]\s{0,3}\\{0,3}["']?"""
    r"(?:(?:basic|bearer|token|bot|apikey) +(?=\S{4})|(?=[\w+/.~-]{16}))(?P<value>[\w+/.~=-]+)",
    "bearer_token": r"(?i)bearer +(?=[a-z]{0,40}[\d_-]|[a-z]{20})(?P<value>[\w+/.~=-]{8,})",
    "cookie": r"""(?i)cookie\\{0,3}["']?: ?\\{0,3}["']?(?P<value>[\w.-]{1,80}=[^\n\0"'\\]+)""",
    "url_password": r"""://[^\s\0/:@"']{0,200}:(?P<value>[^\s\0/"']{1,500})@""",
    "webhook": r"hooks\.slack\.com/services/(?P<value>[\w/]{20,})",
    "login": r"""\ (?:-u ?|--user[ =])["']?[\w.@-]{0,100}:(?!\d+\b|//)(?P<value>[^\s\0"'\\]+)""",
    "password": r"(?:redis-cli [^\n\0|;&]{0,200}?(?<= )-a "
    r"|(?:mysql|mariadb)\w{0,8} [^\n\0|;&]{0,200}?(?<= )-p"
    r"""|(?:sshpass|login)\b[^\n\0|;&]{0,200}? -p ?)["']?(?P<value>[^\s\0"'\\]+)""",
}
# Text to search for, in lower case, and the pattern to try where it stands.
_ANCHORS = {
    b"-----begin": "private_key",
    b"authorization": "auth_header",
    b"bearer ": "bearer_token",
    b"cookie": "cookie",
    b"://": "url_password",
    b"hooks.slack": "webhook",
}
_COMMAND_ANCHORS = {
    **_ANCHORS,
    **dict.fromkeys((b" -u", b" --user"), "login"),
    **dict.fromkeys((b"mysql", b"mariadb", b"sshpass", b"login ", b"redis-cli"), "password"),
}
_NAME_WORDS = (b"pass", b"pwd", b"secret", b"credential", b"token", b"key", b"_auth")
_TOKEN_CHARACTERS = (string.ascii_letters + string.digits + "_.-").encode()
_RUNS = bytes(ord("x") if byte in _TOKEN_CHARACTERS else ord(" ") for byte in range(256))


class Span(NamedTuple):
    """A secret's place. `shaped` says that it can be recognised wherever it stands."""

    start: int
    end: int
    kind: str
    shaped: bool = False


@cache
def _pattern(name: str) -> re.Pattern[str]:
    return re.compile(_SOURCES[name], re.ASCII)  # on first use: most processes need few of them


def secret_kind(name: str) -> str | None:
    """The kind of secret that a key or variable of this name holds, if any."""
    found = _pattern("name").search(name, max(0, len(name) - 20))
    return found and found.lastgroup


def is_placeholder(value: str) -> bool:
    """Whether a value only stands where a secret would go."""
    return len(value) < 200 and _pattern("placeholder").fullmatch(value) is not None


def find_secrets(text: str) -> list[Span]:
    """The secrets in `text`, in no order. They may overlap."""
    lowered = text.encode("ascii", "replace").lower()  # one byte a character, so offsets agree
    spans = [*_shaped(text, lowered.translate(_RUNS) + b" "), *_named(text, lowered)]
    for anchor, kind in (_COMMAND_ANCHORS if b" -" in lowered else _ANCHORS).items():
        at = lowered.find(anchor)
        while at >= 0:
            found = _pattern(kind).match(text, at)
            if found and not is_placeholder(found["value"]):
                spans.append(Span(*found.span("value"), kind))
            at = lowered.find(anchor, found.end() if found else at + 1)
    return spans


def _shaped(text: str, runs: bytes) -> Iterator[Span]:
    end = 0
    while (start := runs.find(b"x" * 18, end)) >= 0:
        end = runs.find(b" ", start)
        if end - start > 16_384:  # data, not a token
            continue
        for found in _pattern("shape").finditer(text, start, end):
            if not is_placeholder(found[0]):
                yield Span(*found.span(), str(found.lastgroup), shaped=True)


def _named(text: str, lowered: bytes) -> Iterator[Span]:
    for word in _NAME_WORDS:
        end = 0
        while (at := lowered.find(word, end)) >= 0:
            end = at + len(word)
            if found := _pattern("assigned").match(text, end):
                name = text[max(0, at - 32) : found.end("name")]
                is_marker = "[masked " in name[-24:] and text.startswith(" #", found.end("name"))
                kind = None if is_marker else secret_kind(name)
                if kind and (span := _assigned_secret(found, name, kind)):
                    end = span.end
                    yield span
                elif found.end() - end > 1000:  # a long value is read once, not once a word
                    end = found.end()


def _assigned_secret(found: re.Match[str], name: str, kind: str) -> Span | None:
    group = "bare" if found["quoted"] is None else "quoted"
    value = found[group] if group == "quoted" else found[group].rstrip(".)]}")
    if is_placeholder(value):
        return None
    flag = name.rpartition(" ")[2].startswith("-")
    if found["spoken"] and not flag:
        # "My password is hunter2" gives one away; "your password is too short" does not.
        has_digit = any(map(str.isdigit, value))
        if found["spoken"] == " ":
            likely = has_digit and len(value) >= 8 and not value.isdigit()
        else:
            likely = (has_digit and len(value) >= 4) or group == "quoted"
        if not likely:
            return None
    elif group == "bare":
        after = found.string[found.end() : found.end() + 2]
        prose = (
            found["link"] == ":" and value.isalpha() and after[:1] == " " and after[1:].isalpha()
        )
        if prose or (len(value) < 200 and _pattern("code").fullmatch(found[group])):
            return None
    return Span(found.start(group), found.start(group) + len(value), kind)
