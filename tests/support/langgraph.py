"""Scripted chat models that stream, for real LangGraph graphs and LangChain agents."""

import asyncio
import json
import re
import time
from typing import Any
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field


def calling(name, text="", /, **args):
    """A reply that calls one tool."""
    return AIMessage(text, tool_calls=[{"name": name, "args": args, "id": f"call_{uuid4().hex}"}])


class ScriptedModel(BaseChatModel):
    """Gives `replies` in order, then the last one again, word by word when streamed.

    A reply is a text, an `AIMessage` or an exception to raise. `replies` can also be a function of
    the prompt. `prompts` keeps the messages of each call, and `written` each streamed word.
    `before_word` is called with each word, in a thread under async, and may block. The first
    word takes `first_delay` seconds, and each later one `delay`.
    """

    replies: Any
    before_word: Any = None
    prompts: list = Field(default_factory=list)
    written: list = Field(default_factory=list)
    first_delay: float = 0.0
    delay: float = 0.0

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **kwargs)

    def _next(self, messages):
        self.prompts.append(list(messages))
        if callable(self.replies):
            reply = self.replies(messages)
        else:
            reply = self.replies[min(len(self.prompts), len(self.replies)) - 1]
        if isinstance(reply, BaseException):
            raise reply
        return AIMessage(reply) if isinstance(reply, str) else reply.model_copy(deep=True)

    def _whole(self, messages):
        message = self._next(messages)
        seconds = self.first_delay + self.delay * len(_words(message.text)[1:])
        return ChatResult(generations=[ChatGeneration(message=message)]), seconds

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        result, seconds = self._whole(messages)
        if seconds:
            time.sleep(seconds)
        return result

    async def _agenerate(self, messages, stop=None, run_manager=None, **kwargs):
        result, seconds = self._whole(messages)
        await asyncio.sleep(seconds)
        return result

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        for index, chunk in enumerate(_chunks(self._next(messages))):
            time.sleep(self.delay if index else self.first_delay)
            if self.before_word:
                self.before_word(chunk.text)
            self.written.append(chunk.text)
            yield ChatGenerationChunk(message=chunk)

    async def _astream(self, messages, stop=None, run_manager=None, **kwargs):
        for index, chunk in enumerate(_chunks(self._next(messages))):
            await asyncio.sleep(self.delay if index else self.first_delay)
            if self.before_word:
                await asyncio.to_thread(self.before_word, chunk.text)
            self.written.append(chunk.text)
            yield ChatGenerationChunk(message=chunk)


def _words(text):
    return re.findall(r"\s*\S+|\s+", text)


def _chunks(message):
    if isinstance(message.content, str):
        yield from (AIMessageChunk(word) for word in _words(message.content) or [""])
    else:
        for index, block in enumerate(message.content):
            texts = _words(block["text"]) if block["type"] == "text" else []
            for part in [{"type": "text", "text": text} for text in texts] or [block]:
                yield AIMessageChunk([{**part, "index": index}])
    for index, call in enumerate(message.tool_calls):
        piece = {"name": call["name"], "args": json.dumps(call["args"]), "id": call["id"]}
        yield AIMessageChunk("", tool_call_chunks=[{**piece, "index": index}])
