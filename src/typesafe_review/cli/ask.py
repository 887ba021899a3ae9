"""Send raw questions to the judge, and print its valid answers as JSON."""

import argparse
import json
import sys
from collections.abc import Mapping
from typing import Any

import attrs

from ..config import load_config
from ..core.answers import Answers
from ..core.questions import Choice, Noul, Question, Score, question_from_dict
from ..evals.bulk import TIMEOUT_SECONDS, timeout_for
from ..evals.records import STDIN, parse_record, read_records
from .advice import ADVICE
from .common import JUDGE_FAILED, add_timeout, new_parser, run

_FORMAT_VERSION = 1


def main(argv: list[str]) -> int:
    """Run `typesafe-review ask`."""
    parser = new_parser("ask", __doc__)
    parser.epilog = "Exits 0 if every question was answered, 2 on bad input, and 3 otherwise."
    add = parser.add_argument
    add("file", nargs="?", metavar="FILE", help='JSON with "state" and "questions"; - for stdin')
    add("--state", metavar="TEXT", help="the text to ask about, in place of a FILE")
    many: dict[str, Any] = {"action": "append", "default": []}
    add("--noul", metavar="QUESTION", help="a yes-or-no question", **many)
    add("--choice", nargs="+", metavar=("QUESTION", "OPTION"), help="pick an option", **many)
    add("--score", nargs="+", metavar=("QUESTION", "LEVEL"), help="levels, lowest first", **many)
    add_timeout(parser, TIMEOUT_SECONDS)
    return run(parser, argv, _ask)


def _ask(arguments: argparse.Namespace) -> int:
    config = load_config(arguments.config)
    state, questions, model = _request(arguments)
    timeout = timeout_for(config, arguments.timeout)
    reviewer = config.reviewer(checks=(), judge=config.judge(model), timeout=timeout)
    answers = reviewer.ask_sync(state, questions)
    print(json.dumps(answers_json(answers, questions), indent=2))
    for reason in sorted(set(answers.unjudged.values())):
        print(f"{reason}: {ADVICE[reason]}", file=sys.stderr)
    return JUDGE_FAILED if answers.unjudged else 0


def answers_json(answers: Answers, questions: Mapping[str, Question]) -> dict[str, Any]:
    """The valid answers, why the others are missing, and what they cost."""
    return {
        "version": _FORMAT_VERSION,
        "model": answers.judge,
        "answers": {
            id: {"type": questions[id].to_dict()["type"], **attrs.asdict(answer)}
            for id, answer in answers.items()
        },
        "unjudged": answers.unjudged,
        "usage": attrs.asdict(answers.usage),
        "request_id": answers.request_id,
    }


def _request(arguments: argparse.Namespace) -> tuple[Any, dict[str, Question], str | None]:
    listed: list[Question] = [
        *map(Noul, arguments.noul),
        *(Choice(text, dict.fromkeys(options)) for text, *options in arguments.choice),
        *(Score(text, levels) for text, *levels in arguments.score),
    ]
    if arguments.state is None and not listed and (arguments.file or not sys.stdin.isatty()):
        return _read_request(arguments.file or STDIN)
    if arguments.file or arguments.state is None or not listed:
        raise ValueError("Give either a FILE, or --state with --noul, --choice or --score.")
    questions = {question.instructions: question for question in listed}
    if len(questions) < len(listed):
        raise ValueError("The same question is asked twice.")
    return arguments.state, questions, None


def _read_request(file: str) -> tuple[Any, dict[str, Question], str | None]:
    records = read_records(file)
    place = (record := next(records)).file
    try:
        request = parse_record(record)
        if next(records, None):
            raise ValueError("Expected one request, with nothing after it.")
        match request:
            case {"state": str() | dict() | list() as state, "questions": dict(wires)} if wires:
                model = request.get("model")
            case _:
                raise ValueError(
                    "A request needs 'state' (text, an object or a list) and 'questions' (by id)."
                )
        if unknown := request.keys() - {"state", "questions", "model"}:
            raise ValueError(f"Unknown key {min(unknown)!r}.")
        if not isinstance(model, str | None):
            raise ValueError("'model' must be a string.")
        questions = {}
        for id, wire in wires.items():
            place = f"{record.file}: question {id!r}"
            questions[id] = question_from_dict(wire)
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
    return state, questions, model
