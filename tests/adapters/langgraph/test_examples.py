import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("review_node", "$6.15.  [triggered]\nSorry, it costs $7.40.  [partial]\n"),
        ("gated_node", "Happy to help. An adult swim costs $7.40.\n"),
        ("middleware", "ai: I've booked lane 4 for Friday.\ndrafts withheld: 1\n"),
    ],
)
def test_an_example_corrects_its_fault_with_no_key(name, ending, capsys):
    runpy.run_path(str(EXAMPLES / f"langgraph_{name}.py"), run_name="__main__")
    assert capsys.readouterr().out.endswith(ending)
