"""Test doubles: a judge that you script, and a System One server that can misbehave."""

from .judge import Request, ScriptedJudge
from .server import FAULTS, FakeServer, Reply

__all__ = ["FAULTS", "FakeServer", "Reply", "Request", "ScriptedJudge"]
