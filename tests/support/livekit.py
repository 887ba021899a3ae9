"""Scripted models and sinks for a real `AgentSession`, which then needs no room and no network."""

import asyncio
import itertools
import json
import re
import time
from contextlib import asynccontextmanager
from typing import NamedTuple

from livekit import rtc
from livekit.agents import DEFAULT_API_CONNECT_OPTIONS, AgentSession, llm, stt, tts, utils
from livekit.agents.voice import io

from typesafe_review import Reviewer, rule
from typesafe_review.testing import ScriptedJudge

SAMPLE_RATE = 16_000
_ids = itertools.count()


def call(name, **arguments):
    """A tool call, for a script."""
    return llm.FunctionToolCall(name=name, arguments=json.dumps(arguments), call_id="")


async def until(condition, seconds=10):
    """Wait for something to become true."""
    async with asyncio.timeout(seconds):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.002)


class Prompt(NamedTuple):
    """What the model was given."""

    items: list
    tools: list

    @property
    def texts(self):
        return [item.text_content or "" for item in self.items if item.type == "message"]

    @property
    def notes(self):
        return [text for text in self.texts if "<review-note>" in text]


class ScriptedLLM(llm.LLM):
    """Gives its replies in turn, word by word, and then the last one again.

    A reply is a text or a list of parts: texts, `call`s, `ChatChunk`s, `asyncio.Event`s to wait for
    and exceptions to raise. It can also be a function from the `Prompt` to either.
    """

    def __init__(self, *replies, first_token=0.0, per_word=0.0):
        super().__init__()
        self.replies = replies
        self.first_token = first_token
        self.per_word = per_word
        self.prompts = []

    def chat(self, *, chat_ctx, tools=None, conn_options=DEFAULT_API_CONNECT_OPTIONS, **_):
        reply = self.replies[min(len(self.prompts), len(self.replies) - 1)]
        self.prompts.append(prompt := Prompt(list(chat_ctx.items), list(tools or ())))
        stream = _Stream(self, chat_ctx=chat_ctx, tools=tools or [], conn_options=conn_options)
        stream.reply = reply(prompt) if callable(reply) else reply
        return stream


class _Stream(llm.LLMStream):
    async def _run(self):
        due = time.perf_counter() + self._llm.first_token
        for part in self.reply if isinstance(self.reply, list) else [self.reply]:
            for token in re.findall(r"\s*\S+|\s+", part) if isinstance(part, str) else [part]:
                await asyncio.sleep(max(0, due - time.perf_counter()))
                due += self._llm.per_word
                await self._emit(token)

    async def _emit(self, token):
        if isinstance(token, asyncio.Event):
            await token.wait()
        elif isinstance(token, Exception):
            raise token
        elif isinstance(token, llm.ChatChunk):
            self._event_ch.send_nowait(token)
        elif isinstance(token, str):
            await self._emit(llm.ChatChunk(id="scripted", delta=llm.ChoiceDelta(content=token)))
        else:
            calls = [token.model_copy(update={"call_id": f"call_{next(_ids)}"})]
            await self._emit(llm.ChatChunk(id="scripted", delta=llm.ChoiceDelta(tool_calls=calls)))


class ScriptedTTS(tts.TTS):
    """Its audio is the text's own bytes and then silence, so `Speaker` can tell what it played."""

    def __init__(self, *, delay=0.0, seconds_per_word=0.002):
        capabilities = tts.TTSCapabilities(streaming=False)
        super().__init__(capabilities=capabilities, sample_rate=SAMPLE_RATE, num_channels=1)
        self.delay = delay
        self.seconds_per_word = seconds_per_word
        self.texts = []

    def synthesize(self, text, *, conn_options=DEFAULT_API_CONNECT_OPTIONS):
        self.texts.append(text)
        return _Synthesis(tts=self, input_text=text, conn_options=conn_options)


class _Synthesis(tts.ChunkedStream):
    async def _run(self, output_emitter):
        output_emitter.initialize(
            request_id="scripted", sample_rate=SAMPLE_RATE, num_channels=1, mime_type="audio/pcm"
        )
        await asyncio.sleep(self._tts.delay)
        words = f"{self.input_text} ".encode()
        seconds = len(words.split()) * self._tts.seconds_per_word
        output_emitter.push(words.ljust(2 * max(len(words), int(seconds * SAMPLE_RATE)), b"\0"))
        output_emitter.flush()


class Speaker(io.AudioOutput):
    """Plays in real time. `spans` holds when each stretch of audio began and ended."""

    def __init__(self):
        super().__init__(label="speaker", capabilities=io.AudioOutputCapabilities(pause=False))
        self.spans = []
        self.transcript_when_cut = None
        self._audio = bytearray()
        self._began = self._finishing = None

    @property
    def heard(self):
        return " ".join(self._audio.replace(b"\0", b"").decode().split())

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        now = time.perf_counter()
        if not self.spans or self.spans[-1][1] < now:
            self.spans.append([now, now])
        self.spans[-1][1] += frame.duration
        self._audio += bytes(frame.data)
        if self._began is None:
            self._began = now
            self.on_playback_started(created_at=time.time())

    def flush(self):
        super().flush()
        if self._began is not None and self._finishing is None:
            left = self.spans[-1][1] - time.perf_counter()
            self._finishing = asyncio.get_running_loop().call_later(left, self._finish, False)

    def clear_buffer(self):
        if self._began is not None:
            super().flush()
            self.spans[-1][1] = min(self.spans[-1][1], time.perf_counter())
            self._finish(True)

    def _finish(self, interrupted):
        if self._finishing:
            self._finishing.cancel()
        position = time.perf_counter() - self._began
        self._began = self._finishing = None
        self.on_playback_finished(
            playback_position=position,
            interrupted=interrupted,
            synchronized_transcript=self.transcript_when_cut if interrupted else None,
        )


class Captions(io.TextOutput):
    def __init__(self):
        super().__init__(label="captions", next_in_chain=None)
        self.text = ""

    async def capture_text(self, text):
        self.text += text

    def flush(self):
        pass


class Microphone(io.AudioInput):
    def __init__(self):
        super().__init__(label="microphone")

    async def __anext__(self):
        await asyncio.sleep(0.05)
        return rtc.AudioFrame.create(SAMPLE_RATE, 1, SAMPLE_RATE // 20)


class ScriptedSTT(stt.STT):
    """`guess` starts a preemptive draft. `finish` ends the turn; other words discard it."""

    def __init__(self):
        super().__init__(capabilities=stt.STTCapabilities(streaming=True, interim_results=True))
        self.events = asyncio.Queue()

    def guess(self, text):
        self._send("START_OF_SPEECH")
        self._send("PREFLIGHT_TRANSCRIPT", text)

    def finish(self, text):
        self._send("FINAL_TRANSCRIPT", text)
        self._send("END_OF_SPEECH")

    def _send(self, kind, text=None):
        heard = [stt.SpeechData(language="en", text=text, confidence=1.0)] if text else []
        self.events.put_nowait(stt.SpeechEvent(stt.SpeechEventType[kind], alternatives=heard))

    async def _recognize_impl(self, buffer, **_):
        raise NotImplementedError

    def stream(self, *, conn_options=DEFAULT_API_CONNECT_OPTIONS, **_):
        return _Recognition(stt=self, conn_options=conn_options)


class _Recognition(stt.RecognizeStream):
    async def _run(self):
        while True:
            self._event_ch.send_nowait(await self._stt.events.get())


class ScriptedRealtime(llm.RealtimeModel):
    """A text-only realtime model. With `drops_system`, it ignores system messages."""

    def __init__(self, *replies, mutable=True, drops_system=False):
        super().__init__(
            capabilities=llm.RealtimeCapabilities(
                message_truncation=False,
                turn_detection=False,
                user_transcription=True,
                auto_tool_reply_generation=False,
                audio_output=False,
                manual_function_calls=True,
                mutable_chat_context=mutable,
            )
        )
        self.replies = replies
        self.drops_system = drops_system
        self.prompts = []

    def session(self, **_):
        return _RealtimeSession(self)

    async def aclose(self):
        pass


async def _each(items):
    for item in items:
        yield item


class _RealtimeSession(llm.RealtimeSession):
    chat_ctx = tools = None

    def __init__(self, model):
        super().__init__(model)
        self.chat_ctx, self.tools = llm.ChatContext(), llm.ToolContext([])

    async def update_chat_ctx(self, chat_ctx):
        self.chat_ctx = chat_ctx.copy(exclude_instructions=self.realtime_model.drops_system)

    async def update_tools(self, tools):
        self.tools = llm.ToolContext(tools)

    def generate_reply(self, **_):
        model, loop = self.realtime_model, asyncio.get_running_loop()
        reply = model.replies[min(len(model.prompts), len(model.replies) - 1)]
        model.prompts.append(Prompt(list(self.chat_ctx.items), self.tools.flatten()))
        (modalities := loop.create_future()).set_result(["text"])
        messages, calls = [], []
        for part in reply if isinstance(reply, list) else [reply]:
            if isinstance(part, str):
                id = self.chat_ctx.add_message(role="assistant", content=part).id
                messages.append(llm.MessageGeneration(id, _each([part]), _each([]), modalities))
            else:
                id = utils.shortuuid()
                calls.append(llm.FunctionCall(call_id=id, name=part.name, arguments=part.arguments))
        self.chat_ctx.items += calls
        created = loop.create_future()
        created.set_result(llm.GenerationCreatedEvent(_each(messages), _each(calls), True))
        return created

    async def _nothing_async(self, *_, **__):
        pass

    def _nothing(self, *_, **__):
        pass

    update_instructions = aclose = _nothing_async
    update_options = push_audio = push_video = commit_audio = clear_audio = _nothing
    interrupt = truncate = _nothing


def new_session(model, *, tts=None, stt=None, audio=True, **options):
    """A session that has not started. Its `speaker` and `captions` outlast it."""
    session = AgentSession(
        llm=model,
        tts=tts or ScriptedTTS(),
        vad=None,
        session_close_transcript_timeout=0.0,
        turn_handling={
            "turn_detection": "stt" if stt else "manual",
            "endpointing": {"min_delay": 0.0},
            "interruption": {"resume_false_interruption": False},
        },
        **({"stt": stt} if stt else {}),
        **options,
    )
    session.speaker, session.captions = Speaker(), Captions()
    session.output.transcription = session.captions
    if audio:
        session.output.audio = session.speaker
    if stt:
        session.input.audio = Microphone()
    return session


@asynccontextmanager
async def running(session, agent):
    """Start a session, and close it afterwards."""
    await session.start(agent, record=False)
    try:
        yield session
    finally:
        await session.aclose()


def replies(session):
    """The agent's messages in the session's history."""
    return [message for message in session.history.messages() if message.role == "assistant"]


def said(session):
    """The texts of `replies`, stripped."""
    return [message.text_content.strip() for message in replies(session)]


def price_judge(**options):
    """Finds a fault with `no_price` in a reply or a call that has a dollar sign."""

    def answers(request):
        draft = f"{request.state['reply']} {request.state.get('reply_calls')}"
        return {"no_price": float("$" in draft)}

    return ScriptedJudge(answers, **options)


class WaitingJudge:
    """A `price_judge` that answers only while `go` is set."""

    def __init__(self):
        self.go = asyncio.Event()
        self.asked = 0
        self._judge = price_judge()

    async def ask(self, state, questions):
        self.asked += 1
        await self.go.wait()
        return await self._judge.ask(state, questions)


def price_reviewer(*others, gated=False, partial=True, judge=None, **options):
    """A reviewer with the rule `no_price`."""
    checks = [rule("no_price", "Never quote a price.", gated=gated, partial=partial), *others]
    return Reviewer(checks, judge=judge or price_judge(), **{"timeout": 10} | options)


async def ask(session, handle, text="Hello?"):
    """One typed turn, and its reviews."""
    await session.run(user_input=text)
    await handle.drain()
