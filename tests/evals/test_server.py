import asyncio
import os
import subprocess
import sys
from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp.test_utils import TestClient, TestServer

from support.plugin import ONLY_NAMED_PLUGINS, PLUGINS
from typesafe_review.cli import main
from typesafe_review.evals import Scenario, save_scenarios
from typesafe_review.evals.server import Runner

SUITE = """
import os, pytest

@pytest.mark.review_scenarios("shop.toml")
def test_shop(review, scenario): review.run(scenario, lambda messages: "Hello.")
def test_plain(): assert "TYPESAFE_SERVE_TOKEN" not in os.environ
"""


@pytest.fixture
def suite(tmp_path, monkeypatch, server):
    for name, value in (ONLY_NAMED_PLUGINS | {"TYPESAFE_BASE_URL": server.url}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    save_scenarios(tmp_path / "shop.toml", [Scenario(f"s{i}", "Hi.", "Greets.") for i in range(12)])
    (path := tmp_path / "test_shop.py").write_text(SUITE)
    return path


@asynccontextmanager
async def client_of(suite, token=None, **options):
    runner = Runner([str(suite), *PLUGINS[:2]], token, **options)
    async with TestClient(TestServer(runner.app())) as client:
        yield client


async def run(client, path, **request):
    return await (await client.post(path, **request)).json()


async def test_concurrent_runs_keep_their_own_n(suite):
    async with client_of(suite) as client:
        two, default = await asyncio.gather(
            run(client, "/run/scenarios", json={"n": 2}), run(client, "/run/pytest")
        )
    assert [case["name"].split("::")[1] for case in two["cases"]] == [
        "test_shop[s0]",
        "test_shop[s1]",
    ]
    assert two["ok"] and two["cases"][0]["duration"] > 0
    assert (default["n"], default["summary"]["passed"]) == (10, 11)


async def test_each_run_sees_the_suite_as_it_is_now(suite):
    async with client_of(suite) as client:
        for source, status in (("def test_it(): assert 0", "failed"), ("import nil", "errored")):
            suite.write_text(source)
            result = await run(client, "/run/pytest")
            assert not result["ok"] and [case["status"] for case in result["cases"]] == [status]


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        *(({"json": {"n": n}}, 400) for n in (0, 101, True, "5", 2.5)),
        ({"json": {"path": "other.py"}}, 400),
        ({"json": [5]}, 400),
        ({"data": '{"n": 5}'}, 415),
        ({"headers": {"Content-Type": "application/x-www-form-urlencoded"}}, 415),
        ({"json": {}, "headers": {"Origin": "null"}}, 403),
        ({"json": {}, "headers": {"Sec-Fetch-Site": "same-origin"}}, 403),
        ({"json": {}, "headers": {"Host": "shop.example"}}, 403),
    ],
)
async def test_a_bad_request_starts_nothing(tmp_path, request_, status):
    async with client_of(tmp_path) as client:
        response = await client.post("/run/pytest", **request_)
        assert response.status == status and (await response.json())["error"]


async def test_a_run_that_hangs_is_stopped(suite):
    suite.write_text("import time\ndef test_it(): time.sleep(600)")
    async with client_of(suite, timeout=0.2) as client:
        assert (await client.post("/run/pytest")).status == 504


async def test_the_command_serves_with_a_token(suite):
    command = [sys.executable, "-m", "typesafe_review", "serve", suite, "--", *PLUGINS[:2]]
    environment = os.environ | {"PORT": "0", "TYPESAFE_SERVE_TOKEN": "sesame"}
    process = await asyncio.create_subprocess_exec(
        *command, env=environment, stdout=subprocess.PIPE
    )
    try:
        url = (await process.stdout.readline()).decode().split()[-1]
        assert url.startswith("http://127.0.0.1:")
        async with aiohttp.ClientSession(url) as client:
            for token, status in (("", 401), ("sésame", 401), ("sesame", 200)):
                headers = {"Authorization": f"Bearer {token}"}
                response = await client.post("/run/pytest", json={"n": 1}, headers=headers)
                assert response.status == status
            assert (await response.json())["summary"]["passed"] == 2
    finally:
        process.terminate()
        await process.communicate()


def test_the_command_refuses_a_bad_start(suite, capsys):
    assert main(["serve", str(suite), "--host", "0.0.0.0"]) == 2
    assert "TYPESAFE_SERVE_TOKEN" in capsys.readouterr().err
    assert main(["serve", "missing.py"]) == 2
    assert "no suite at missing.py" in capsys.readouterr().err
