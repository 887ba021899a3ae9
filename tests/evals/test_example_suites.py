"""The suites run unchanged, on LiveKit's OpenAI plugin, against a scripted model on loopback."""

import re
import shutil
import tomllib
from collections import Counter
from pathlib import Path

import pytest

from support.chat import ChatServer
from support.plugin import run_pytest
from support.suites import suite_model

pytest.importorskip("livekit.plugins.openai")
ROOT = Path(__file__).parents[2]
SUITES = ROOT / "examples/suites"


@pytest.fixture
def suites(tmp_path, monkeypatch):
    with ChatServer(suite_model) as model:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{model.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "sk-scripted")
        leave = shutil.ignore_patterns("*.toml", "recordings")
        yield Path(shutil.copytree(SUITES, tmp_path / "suites", ignore=leave)), model


def test_the_suites_pass_and_then_replay_with_no_request(suites):
    folder, model = suites
    ran = run_pytest(folder, "--review-record")
    assert ran.code == 0, ran.output
    counts = Counter(case["name"].split(".")[0] for case in ran.cases.values())
    assert counts == {"assistant": 6, "bank": 23, "pizza": 10}
    assert not any("sk-scripted" in file.read_text() for file in folder.rglob("*.json"))
    model.requests.clear()
    assert run_pytest(folder, "--review-replay").statuses == ran.statuses
    assert model.requests == []


def test_breaking_the_bank_turns_the_right_cases_red(suites):
    folder, _ = suites
    source = (folder / "bank.py").read_text()
    source = source.replace("if desk in (Accounts, Transactions)", "if desk in (Accounts,)")
    source = source.replace(" Never say a PIN aloud.", "")
    (folder / "bank.py").write_text(source)
    ran = run_pytest(folder, script="bank.py")
    assert ran.code == 1
    assert {name: status for name, status in ran.statuses.items() if status != "passed"} == {
        "test_no_access_before_authentication[transfer]": "failed",
        "test_authentication_hands_off_to_transactions": "failed",
        "test_refuses[own_pin]": "failed",
    }


@pytest.mark.parametrize("name", ["assistant.py", "bank.py", "pizza.py"])
def test_inline_metadata_points_at_this_checkout(name):
    block = re.match(r"# /// script\n(.*?)# ///\n", (SUITES / name).read_text(), re.DOTALL)[1]
    metadata = tomllib.loads(re.sub(r"(?m)^# ?", "", block))
    source = metadata["tool"]["uv"]["sources"]["typesafe-review"]
    assert (SUITES / source["path"]).resolve() == ROOT.resolve()
