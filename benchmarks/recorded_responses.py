"""Validates recorded answers: python benchmarks/recorded_responses.py FILE

Each line of the file holds `questions` and the `response` that a live service gave.
"""

import json
import sys
from pathlib import Path

from typesafe_review.core.answers import validate
from typesafe_review.core.questions import question_from_dict

rows = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
accepted = refused = 0
for row in rows:
    questions = {
        id: question_from_dict(wire | {"instructions": "Not needed to validate."})
        for id, wire in row["questions"].items()
    }
    answers = validate(row["response"], questions)
    accepted, refused = accepted + len(answers), refused + len(answers.unjudged)
print(f"{len(rows)} responses: {accepted} answers accepted, {refused} refused")
sys.exit(refused > 0)
