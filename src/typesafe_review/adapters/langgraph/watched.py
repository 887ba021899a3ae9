"""Keeps hold of a tool call while later middleware has it, in case they change it."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeAlias

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import ToolMessage

Cleared: TypeAlias = ToolCallRequest | ToolMessage


def watched(
    request: ToolCallRequest,
    clear_sync: Callable[[ToolCallRequest], Cleared],
    clear: Callable[[ToolCallRequest], Awaitable[Cleared]],
) -> ToolCallRequest:
    """The request, with a tool that has the call cleared again at the moment it is invoked."""
    real: dict[int, Any] = {}  # each stand-in's tool

    class Watched(ToolCallRequest):
        def override(self, **overrides: Any) -> ToolCallRequest:
            return watch(super().override(**overrides))

    def watch(current: ToolCallRequest) -> ToolCallRequest:
        tool = real.get(id(current.tool), (None, current.tool))[1]
        if tool is None:
            return Watched(**vars(current))
        current = replace(current, tool=tool)

        def invoke(call: Any, *args: Any, **kwargs: Any) -> Any:
            asked = _as_invoked(current, call)
            if isinstance(cleared := clear_sync(asked), ToolMessage):
                return cleared
            return tool.invoke(_as_cleared(call, asked, cleared), *args, **kwargs)

        async def ainvoke(call: Any, *args: Any, **kwargs: Any) -> Any:
            asked = _as_invoked(current, call)
            if isinstance(cleared := await clear(asked), ToolMessage):
                return cleared
            return await tool.ainvoke(_as_cleared(call, asked, cleared), *args, **kwargs)

        stand_in = tool.model_copy(update={"invoke": invoke, "ainvoke": ainvoke})
        real[id(stand_in)] = (stand_in, tool)
        return Watched(**{**vars(current), "tool": stand_in})

    return watch(request)


def _as_invoked(request: ToolCallRequest, call: Any) -> ToolCallRequest:
    """The request with the arguments that reach its tool, however middleware put them there.

    Those that the tool node injects, such as the state, are not in the schema that a model sees.
    """
    assert request.tool is not None
    if not (isinstance(call, dict) and call.get("type") == "tool_call"):
        return request  # middleware is using the tool by itself
    known, given = request.tool_call["args"], call["args"]
    if given.keys() == known.keys() and all(given[key] is known[key] for key in known):
        return request
    offered = request.tool.args
    args = {k: v for k, v in known.items() if k in given or k not in offered}
    args |= {k: v for k, v in given.items() if k in offered or k in known}
    return replace(request, tool_call={**request.tool_call, "args": args})


def _as_cleared(call: Any, asked: ToolCallRequest, cleared: ToolCallRequest) -> Any:
    """The tool's input with the cleared arguments, and those that the tool node injected."""
    if cleared is asked:
        return call
    injected = {k: v for k, v in call["args"].items() if k not in asked.tool_call["args"]}
    return {**call, "args": {**cleared.tool_call["args"], **injected}}
