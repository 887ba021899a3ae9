"""Talks to an agent in text, whatever it is built on."""

import asyncio
import inspect
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any, Protocol

from .functions import FunctionTarget
from .spec import AgentSpec
from .turns import Step, Turn

TURN_TIMEOUT_SECONDS = 120.0


class Target(Protocol):
    """One conversation with an agent of some kind. Its steps begin with a spec of the speaker."""

    def __init__(self, agent: Any, spec: AgentSpec) -> None: ...

    async def start(self) -> list[Step]:
        """Begin, and return what the agent does unasked."""

    async def say(self, text: str) -> list[Step]:
        """Send a user's message, and return what the agent does about it."""

    async def aclose(self) -> None:
        """End, even if `start` failed."""


class Conversation:
    """`turns` holds the conversation so far, with the agent's greeting first if it gave one."""

    def __init__(self, target: Target, timeout: float, on_turn: Callable[[Turn], object]) -> None:
        self.turns: list[Turn] = []
        self._target = target
        self._timeout = timeout
        self._on_turn = on_turn

    async def say(self, text: str) -> Turn:
        """Speak as the user, and wait until the agent has finished."""
        if not isinstance(text, str) or not text.strip():
            raise ValueError("The user must say something.")
        async with _deadline(self._timeout):
            return self._take(text, await self._target.say(text))

    async def start(self) -> None:
        """Let the agent begin. `converse` does this."""
        async with _deadline(self._timeout):
            self._take("", await self._target.start())

    def _take(self, user: str, steps: list[Step]) -> Turn:
        turn = Turn.from_steps(self.turns, user, steps)
        if turn.transcript:
            self.turns.append(turn)
            self._on_turn(turn)
        return turn


@asynccontextmanager
async def converse(
    agent: Any, spec: AgentSpec | None, timeout: float, on_turn: Callable[[Turn], object]
) -> AsyncIterator[Conversation]:
    """A fresh conversation with `agent`, or with what it returns if it takes no argument."""
    if is_factory(agent):
        agent = agent()
        async with _deadline(timeout):
            agent = await agent if inspect.isawaitable(agent) else agent
    target = target_type(agent)(agent, spec or AgentSpec())
    try:
        conversation = Conversation(target, timeout, on_turn)
        await conversation.start()
        yield conversation
    finally:
        await target.aclose()


def is_factory(agent: Any) -> bool:
    """Whether this builds an agent. An agent that is a function takes the messages."""
    if inspect.isclass(agent):
        return True
    return callable(agent) and not any(
        parameter.kind not in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
        for parameter in inspect.signature(agent).parameters.values()
    )


def is_livekit(agent: Any) -> bool:
    """Whether this is a LiveKit agent, alone or in a pair `(session, agent)`."""
    last = agent[1] if isinstance(agent, tuple) and len(agent) == 2 else agent
    return is_instance(last, "livekit.agents", "Agent")


def target_type(agent: Any) -> type[Target]:
    """What can talk to `agent`. Raises TypeError if nothing can."""
    if is_livekit(agent):
        from .livekit import LiveKitTarget

        return LiveKitTarget
    if is_instance(agent, "langgraph.pregel", "Pregel"):
        from .langgraph import GraphTarget

        return GraphTarget
    if callable(agent):
        return FunctionTarget
    raise TypeError(
        "An agent is a function of the chat messages, a compiled LangGraph graph, a LiveKit Agent, "
        "a LiveKit pair (session, agent) or a function that builds one of these, "
        f"not {type(agent).__name__}."
    )


def is_instance(value: object, module: str, name: str) -> bool:
    """`isinstance` for a framework's class, without importing the framework."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name))


@asynccontextmanager
async def _deadline(seconds: float) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds) as limit:
            yield
    except TimeoutError:
        if not limit.expired():
            raise
        raise TimeoutError(f"The agent did not finish its turn in {seconds:g} s.") from None
