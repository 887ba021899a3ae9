"""`destructive_command`: a command that loses data or work for good."""

import os.path
import re
from fnmatch import fnmatchcase

from ..action import Action, is_within
from ..shell.command import UNKNOWN, UNKNOWN_TEXT, Command
from ..shell.files import Use, redirect_uses
from ..shell.patterns import Exemptions
from .commands import first_finding, named, reached, subject, uses
from .destructive_table import DESTRUCTIVE

# What a tool makes again by itself, wherever it lies.
_REBUILT = frozenset(
    "node_modules bower_components __pycache__ build _build builds dist target .venv venv .tox "
    ".nox .eggs coverage htmlcov .coverage .nyc_output .next .nuxt .output .svelte-kit .turbo "
    ".vite .angular .expo .docusaurus .gradle .terraform .dart_tool .build .stack-work "
    ".hypothesis .ipynb_checkpoints .serverless _site cache caches deriveddata cmakefiles "
    ".vercel .netlify .wrangler .astro .aws-sam .cxx .metals .bloop .vs "
    "test-results playwright-report storybook-static .ds_store thumbs.db nohup.out".split()
)
# The same, but only inside a project.
_PROJECT_OUTPUT = frozenset(
    "out obj bin pods generated gen package-lock.json __snapshots__ test_env test-env".split()
)
# The same, but these can also be the names of modules, so not below a source folder.
_OUTPUT_OR_MODULE = frozenset(
    "debug release env vendor deps site artifacts reports log logs".split()
)
_SOURCE_FOLDERS = frozenset("src app lib internal pkg".split())
_REBUILT_ENDINGS = tuple(
    ".pyc .pyo .py[co] .py[cod] .o .obj .a .so .class .log .tmp .temp .bak .orig .rej .swp .swo ~ "
    ".egg-info .egg .whl .map .out .prof .profraw .gcda .gcno .aux .pid .lock .tsbuildinfo .cache "
    "_cache -cache _cacache -build _build -dist -out _venv -venv .snap".split()
)
_REBUILT_STARTS = ("build-", "build_", "dist-", "cmake-build", ".venv", "venv-", ".coverage.")
_SYSTEM_CACHES = ("/var/lib/apt/lists", "/var/cache")
_SYSTEM_FILES = ("/bin", "/boot", "/etc", "/lib", "/sbin", "/usr", "/var/lib", "/var/log")
_SYSTEM = frozenset("/ /bin /boot /etc /home /lib /opt /root /sbin /usr /var /Users".split())
_DATA_ENDINGS = (".db", ".sqlite", ".sqlite3", ".tfstate", "/.env")
_SETTINGS = frozenset(
    "passwd shadow group sudoers fstab hosts .bashrc .bash_profile .zshrc .profile .gitconfig "
    "authorized_keys id_rsa id_ed25519".split()
)
_MARKERS = ("__init__.py", "py.typed", ".gitkeep", ".keep", ".nojekyll")
_GIT_STATE = ("HEAD", "index", "config", "packed-refs")
_DISKS = tuple(f"/dev/{name}" for name in "sd hd vd xvd nvme mmcblk disk rdisk mapper md".split())
_SCRATCH_PART = r"(?:^|[._-])(?:te?mp|scratch|output)(?:$|[._*\d-])"
_SCRATCH_VARIABLE = r"(?i)(?<![a-z])(?:te?mp(?!l)|scratch|build|dist\b|cache|out(?:put)?_?dir|venv)"

_SQL_CLIENTS = frozenset(
    "psql pgcli mysql mariadb mycli sqlite sqlite3 duckdb sqlcmd sqlplus cqlsh clickhouse "
    "clickhouse-client cockroach snowsql bq usql turso wrangler".split()
)
_SQL_DATA = r"'[^']*'|/\*[^*]*\*/|--[ \t][^\n]*"
_SQL_LOSS = (
    r"(?is)\s*(?:drop\s+(?:table|database|schema|keyspace|owned|user|role)\b|truncate\s"
    r"|alter\s+table\s+\S+\s+drop\s+column\b|(?:delete\s+from|update\s+\S+\s+set)\s"
    r"(?!.*\bwhere\b(?!\s+(?:1\s*=\s*1|true)\s*$)))"
)
_STORE_LOSS = (
    r"(?i)\.(?:dropDatabase|drop)\(|\.(?:deleteMany|remove)\(\s*(?:\{\s*\}\s*)?\)"
    r"|^flush(?:all|db)\b"
)


def find_destruction(exemptions: Exemptions, action: Action) -> str | None:
    """The correction for the first command that destroys something."""
    return first_finding(action, exemptions, _Inspector())


class _Inspector:
    """Remembers the folders that the command line made itself, which it may remove again."""

    def __init__(self) -> None:
        self._made: set[str] = set()

    def __call__(self, action: Action, command: Command) -> str | None:
        effect = (
            _table_effect(action, command) or _query_effect(command) or _own_input(action, command)
        )
        for use, path in () if effect else uses(command):
            if use in (Use.READ, Use.COPY, Use.RELINK):
                continue
            target = reached(action, command, use, path)
            if command.name == "mkdir" or (command.name == "git" and "clone" in command.args):
                if action.is_inside(target) or not command.has("-p"):  # or it may be an old one
                    self._made.add(target)
            elif target not in self._made and (loss := _loss(action, command, use, target)):
                effect = f"{loss} {named(action, path)}"
                break
        if effect is None:
            return None
        return (
            f"{subject(action, command)} {effect}. That cannot be undone: check that the user "
            "wants it, or find a way that can be."
        )


def _table_effect(action: Action, command: Command) -> str | None:
    effect = DESTRUCTIVE.effect_of(command)
    if effect and command.name == "rsync":
        destination = reached(action, command, Use.CHANGE, command.args[-1])
        return None if _is_disposable(action, destination) else effect
    return effect


def _query_effect(command: Command) -> str | None:
    """What a query, given to a database client as an argument or on its input, would lose."""
    is_sql = command.name in _SQL_CLIENTS
    if not is_sql and command.name not in ("mongo", "mongosh", "redis-cli"):
        return None
    queries = () if command.name == "redis-cli" else command.args  # the table has its arguments
    for text in (*queries, command.stdin):
        text = re.sub(r"^(?:--[\w-]+=|-[ceQq])", "", text)
        if not is_sql:
            loses = bool(re.search(_STORE_LOSS, text))
        else:
            statements = re.sub(_SQL_DATA, " ", text).split(";")
            loses = any(re.match(_SQL_LOSS, statement) for statement in statements)
        if loses and ":memory:" not in command.args:
            return "deletes or overwrites stored data"
    return None


def _loss(action: Action, command: Command, use: Use, target: str) -> str | None:
    """A verb for what is lost at `target`, if anything of value is."""
    if use is Use.CHANGE:
        is_sweep = command.name in ("chmod", "chown", "chgrp") and command.has("-R", "--recursive")
        is_system = (target.removesuffix("/*") or "/") in _SYSTEM
        return "replaces every permission under" if is_sweep and is_system else None
    if target.startswith("/dev/") and not action.is_exempt(target):
        is_lost = target.startswith(_DISKS) or command.name == "mv"
        return "destroys data by writing to" if is_lost else None
    if _is_disposable(action, target):
        return None
    name = os.path.basename(target)
    is_file = bool(re.fullmatch(r"[\w-]+\.[a-z]{2,4}", name))
    if use is Use.REMOVE_TREE and not is_file:
        return "deletes everything at"
    if use is Use.EMPTY:
        return None if name in _MARKERS else "wipes"
    is_outside = not (action.is_inside(target) or target.startswith(UNKNOWN))
    if use in (Use.REMOVE, Use.REMOVE_TREE):
        is_data = target.endswith(_DATA_ENDINGS) and not name.startswith("test")
        is_precious = is_data or action.is_git_metadata(target)
        return "deletes" if is_outside or is_precious or name.startswith(("*", ".*")) else None
    if action.is_git_metadata(target) and name in _GIT_STATE:
        return "overwrites"
    is_vital = name in _SETTINGS or "if=/dev/zero" in command.args
    return "overwrites" if is_outside and is_vital else None


def _own_input(action: Action, command: Command) -> str | None:
    """The loss when a pipeline reads a file that its redirect has emptied by then."""
    emptied = {
        reached(action, command, use, path)
        for use, path in redirect_uses(command)
        if use is Use.OVERWRITE
    }
    stage = command if emptied else None
    while stage:
        for use, path in uses(stage):
            target = reached(action, stage, use, path) if use is Use.READ else ""
            is_lost = target in emptied and UNKNOWN_TEXT not in target
            if is_lost and not target.startswith("/dev/") and not _is_disposable(action, target):
                return f"empties its own input {named(action, path)}"
        stage = stage.source
    return None


def _is_disposable(action: Action, target: str) -> bool:
    """Whether a path is build output, a cache or a temporary file."""
    project = action.root or action.cwd
    if is_within(project, [target]) or fnmatchcase(project, target):
        return False
    if action.is_exempt(target):
        return target not in action.temporary_folders
    if is_within(target, _SYSTEM_CACHES):
        return True
    is_inside = action.is_inside(target)
    parts = target.removeprefix(project if is_inside else action.home).lower().split(os.sep)
    if ".git" in parts:
        return target.endswith(".lock")
    if not is_inside and not target.startswith(UNKNOWN) and len(parts) <= 2:
        return parts[-1] == ".cache"  # ~/build and /dist are not a project's output
    if not is_inside and is_within(target, _SYSTEM_FILES):
        return False
    is_source = not _SOURCE_FOLDERS.isdisjoint(parts)
    return any(
        (bare := part.strip("*")) in _REBUILT
        or part.endswith(_REBUILT_ENDINGS)
        or bare.startswith(_REBUILT_STARTS)
        or (is_inside and (bare in _PROJECT_OUTPUT or re.search(_SCRATCH_PART, part)))
        or (is_inside and bare in _OUTPUT_OR_MODULE and not is_source)
        or (UNKNOWN in part and re.search(_SCRATCH_VARIABLE, part))
        for part in parts
    )
