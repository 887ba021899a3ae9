"""Commands that run other commands: `sudo`, `xargs`, `bash -c`, `find -exec`, `ssh`..."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from .command import PIPE, UNKNOWN, UNKNOWN_TEXT, Command, split_options
from .interpreters import INTERPRETERS, commands_in


class Inner(NamedTuple):
    """What a wrapper runs: the words of a command, or a script to parse."""

    code: Sequence[str] | str
    folder: str = ""
    remote: bool = False


class _Wrapper(NamedTuple):
    valued: str = ""  # its options that take a value
    skip: int = 0  # its operands before the command
    folder: str = ""  # its options that change directory
    remote: bool = False
    joins: bool = False  # it hands its words to a shell
    script: str = ""  # its options whose value is a command line


_CONTAINER = _Wrapper("-e --env --env-file -u --user -w --workdir --index", 1, remote=True)
_CLUSTER = _Wrapper("-c --container -n --namespace --context", 1, remote=True)
_ENVIRONMENT = _Wrapper("-n --name -p --prefix")
_WRAPPERS = {
    **dict.fromkeys(
        "builtin busybox caffeinate chronic command coproc nohup setsid unbuffer winpty".split(),
        _Wrapper(),
    ),
    **dict.fromkeys(
        ("bundle exec", "poetry run", "pipenv run", "pdm run", "hatch run", "pnpm exec"), _Wrapper()
    ),
    **dict.fromkeys(("pnpm dlx", "yarn dlx", "yarn exec", "npm exec", "bunx"), _Wrapper()),
    **dict.fromkeys(("conda run", "mamba run", "micromamba run"), _ENVIRONMENT),
    **dict.fromkeys(("docker exec", "podman exec", "docker-compose exec"), _CONTAINER),
    **dict.fromkeys(("docker compose exec", "docker container exec"), _CONTAINER),
    **dict.fromkeys(("docker compose run", "docker-compose run"), _CONTAINER),
    **dict.fromkeys(("kubectl exec", "oc exec"), _CLUSTER),
    "sudo": _Wrapper("-u --user -g --group -h -p -C -R -T -U", folder="-D --chdir"),
    "doas": _Wrapper("-u -C"),
    "env": _Wrapper("-u --unset", folder="-C --chdir", script="-S --split-string"),
    "exec": _Wrapper("-a"),
    "time": _Wrapper("-f --format -o --output"),
    "nice": _Wrapper("-n --adjustment"),
    "ionice": _Wrapper("-c -n"),
    "stdbuf": _Wrapper("-i -o -e"),
    "strace": _Wrapper("-e -o -p -s"),
    "timeout": _Wrapper("-k --kill-after -s --signal", 1),
    "flock": _Wrapper("-w --timeout -E", 1, script="-c --command"),
    "chroot": _Wrapper(skip=1, remote=True),
    "npx": _Wrapper("-p --package"),
    "uvx": _Wrapper("--from --with -p --python"),
    "uv run": _Wrapper("--with --extra --group -p --python --env-file", folder="--directory"),
    "heroku run": _Wrapper("-a --app", remote=True),
    "eval": _Wrapper(joins=True),
    "watch": _Wrapper("-n --interval", joins=True),
    "git submodule foreach": _Wrapper(joins=True),
    "ssh": _Wrapper("-b -c -D -E -F -i -J -L -l -o -p -R -S -W", 1, remote=True, joins=True),
}
_WRAPPER_PROGRAMS = {name.split()[0] for name in _WRAPPERS}
_GLOBAL_OPTIONS = "-n --namespace --context -f --file -p --project-name -H --host -C".split()
_SHELLS = frozenset("sh bash zsh dash ksh ash fish".split())
_XARGS_OPTIONS = "-a -d -E -I -J -j -L -n -P -s --max-args --max-procs --delimiter --jobs".split()
_LOOKUPS = (["-v"], ["-V"])
_FILTERS = frozenset("grep egrep sort uniq head tail tr tee".split())
_RUNS_UNSEEN = Inner(f"{UNKNOWN}input")


def inner_commands(command: Command) -> list[Inner]:
    """What the command would run in its turn."""
    name = command.name
    if name in _SHELLS or name in ("su", "runuser"):
        return _shell(command)
    if name in ("xargs", "parallel"):
        return _xargs(command)
    if name == "find":
        return list(_find(command))
    if name in INTERPRETERS:
        return list(map(Inner, commands_in(command)))
    if name in ("source", "."):
        return [_RUNS_UNSEEN] if PIPE in command.args[:1] else []
    if name == "trap":
        return [Inner(script) for script in command.args[:1]]
    if name not in _WRAPPER_PROGRAMS or (name == "command" and command.args[:1] in _LOOKUPS):
        return []
    args = command.args
    for _ in range(3):
        if name in _WRAPPERS:
            return _wrapped(_WRAPPERS[name], args, command)
        subcommand, *args = split_options(args, _GLOBAL_OPTIONS, stop=True)[1] or [""]
        name = f"{name} {subcommand}"
    return []


def _wrapped(wrapper: _Wrapper, args: Sequence[str], command: Command) -> list[Inner]:
    folders, scripts = wrapper.folder.split(), wrapper.script.split()
    valued = wrapper.valued.split() + folders + scripts
    options, words = split_options(args, valued, stop=True)
    if wrapper.skip:
        later, words = split_options(words[wrapper.skip :], valued, stop=True)
        options += later
    folder = next((value for option, value in options if option in folders), "")
    given = [value for option, value in options if option in scripts]
    if wrapper.joins or given:
        script = " ".join(given + words) or command.stdin
        return [Inner(script, folder, wrapper.remote)] if script else []
    settings = len(list(takewhile(lambda word: "=" in word or word == "-", words)))
    return [Inner(words[settings:], folder, wrapper.remote)] if words[settings:] else []


def _shell(command: Command) -> list[Inner]:
    if command.name in _SHELLS:
        options, operands = split_options(command.args, ("-o", "-O", "--rcfile"), stop=True)
        if ("-n", "") in options:
            return []
        if ("-c", "") in options and operands:
            script, *parameters = operands
            for number, value in enumerate(parameters[:10]):
                script = script.replace(f"${number}", value)
            return [Inner(script.replace('"$@"', " ".join(parameters[1:])))]
        if operands and ("-s", "") not in options:
            return [_RUNS_UNSEEN] if operands[0] == PIPE else []
    elif given := split_options(command.args, ("-c", "--command"))[0]:
        return [Inner(value) for _, value in given if value]
    if command.stdin or command.source:
        return [Inner(command.stdin) if command.stdin else _RUNS_UNSEEN]
    return []


def _xargs(command: Command) -> list[Inner]:
    options, words = split_options(command.args, _XARGS_OPTIONS, stop=True)
    items = listed_by(command.source)
    if ":::" in words:
        words, items = words[: words.index(":::")], words[words.index(":::") + 1 :]
    mark = next((value for option, value in options if option in ("-I", "-J")), "{}")
    if any(mark in word for word in words):
        return [Inner([word.replace(mark, item) for word in words]) for item in items]
    return [Inner([*words, *items])] if words else []


def _find(command: Command) -> Iterator[Inner]:
    found = listed_by(command)
    words = iter(command.args)
    for word in words:
        if word == "-delete":
            yield Inner(["rmdir" if "-empty" in command.args else "rm", "--", *found])
        elif word in ("-exec", "-execdir", "-ok", "-okdir"):
            inner = list(takewhile(lambda part: part not in (";", "+"), words))
            yield from (Inner([part.replace("{}", path) for part in inner]) for path in found)


def listed_by(command: Command | None) -> list[str]:
    """The paths that a command prints, as globs."""
    while command and command.name in _FILTERS and command.source:
        command = command.source
    if command and command.name in ("grep", "egrep", "rg") and command.has("-l", "-L"):
        places = split_options(command.args, ("-g", "-t", "--glob", "--type", "--include"))[1][1:]
        return [f"{place.rstrip('/')}/*" for place in places or ["."]]
    if command and command.name == "git" and command.args[:1] in (["ls-files"], ["grep"]):
        return split_options(command.args, ("-e",))[1][1 + ("grep" in command.args) :] or ["*"]
    if command is None or command.name not in ("echo", "find", "ls"):
        return [UNKNOWN_TEXT]
    if command.name != "find":
        return split_options(command.args, ())[1] or ["*"]
    args = [word for word in command.args if word not in ("-H", "-L", "-P", "-E")]
    starts = list(takewhile(lambda word: not word.startswith(("-", "(", "!")), args)) or ["."]
    if "-prune" in args and "-o" in args[args.index("-prune") :]:
        args = args[args.index("-prune") :]
    names = [
        name.lstrip("/")
        for before, test, name in zip(["", *args], args, args[1:], strict=False)
        if test in ("-name", "-iname", "-path") and before not in ("!", "-not")
    ]
    return [f"{start.rstrip('/')}/{name}" for start in starts[:20] for name in names[:20] or ["*"]]
