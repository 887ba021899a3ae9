"""Keeps hold of a tool call while later middleware has it, in case they change it."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any, TypeAlias

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import ToolMessage

Cleared: TypeAlias = ToolCallRequest | ToolMessage


def watched(
    request: ToolCallRequest,
    handler: object,
    clear_sync: Callable[[ToolCallRequest], Cleared],
    clear: Callable[[ToolCallRequest], Awaitable[Cleared]],
) -> ToolCallRequest:
    """The request, with a tool that has the call cleared again at the moment it is invoked."""
    if getattr(handler, "__name__", None) == "execute":  # the tool node's own: nothing comes later
        return request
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
            if isinstance(cleared := clear_sync(current), ToolMessage):
                return cleared
            return tool.invoke(_as_cleared(call, current, cleared), *args, **kwargs)

        async def ainvoke(call: Any, *args: Any, **kwargs: Any) -> Any:
            if isinstance(cleared := await clear(current), ToolMessage):
                return cleared
            return await tool.ainvoke(_as_cleared(call, current, cleared), *args, **kwargs)

        stand_in = tool.model_copy(update={"invoke": invoke, "ainvoke": ainvoke})
        real[id(stand_in)] = (stand_in, tool)
        return Watched(**{**vars(current), "tool": stand_in})

    return watch(request)


def _as_cleared(call: Any, asked: ToolCallRequest, cleared: ToolCallRequest) -> Any:
    """The tool's input with the cleared arguments, and those that the tool node injected."""
    if cleared is asked:
        return call
    injected = {k: v for k, v in call["args"].items() if k not in asked.tool_call["args"]}
    return {**call, "args": {**cleared.tool_call["args"], **injected}}
