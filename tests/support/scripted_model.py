"""A model on loopback that makes a fixed list of tool calls, in four providers' protocols."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

LAST_WORDS = "That is all."


class ScriptedModel(ThreadingHTTPServer):
    """`steps` are pairs of a tool's name and input, or texts. Then it says `LAST_WORDS`.

    `requests` has the body of each request that offered tools. As a proxy, it refuses everything.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.steps = []
        self.requests = []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        path, model = self.path.partition("?")[0], self.server
        protocol = next((f for end, f in _PROTOCOLS.items() if path.endswith(end)), None)
        if protocol is None:
            return self.send_error(404)
        step = LAST_WORDS
        if json.loads(body).get("tools"):
            model.requests.append(body)
            step = model.steps.pop(0) if model.steps else step
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in protocol(step, f"call_{len(model.requests)}"):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        return None


def _chat_completions(step, id):
    if isinstance(step, str):
        delta, reason = {"content": step}, "stop"
    else:
        function = {"name": step[0], "arguments": json.dumps(step[1])}
        call = {"index": 0, "id": id, "type": "function", "function": function}
        delta, reason = {"tool_calls": [call]}, "tool_calls"
    yield {"id": id, "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}


def _messages(step, id):
    usage = {"input_tokens": 1, "output_tokens": 1}
    if isinstance(step, str):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
    else:
        block = {"type": "tool_use", "id": id, "name": step[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step[1])}
    message = {"id": id, "type": "message", "role": "assistant", "model": "scripted"}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    reason = "end_turn" if isinstance(step, str) else "tool_use"
    yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}
    yield {"type": "message_stop"}


def _responses(step, id):
    if isinstance(step, str):
        content = [{"type": "output_text", "text": step}]
        item = {"type": "message", "role": "assistant", "id": id, "content": content}
    elif isinstance(step[1], str):
        item = {"type": "custom_tool_call", "call_id": id, "name": step[0], "input": step[1]}
    else:
        arguments = json.dumps(step[1])
        item = {"type": "function_call", "call_id": id, "name": step[0], "arguments": arguments}
    yield {"type": "response.created", "response": {"id": id}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": id}}


def _generate_content(step, id):
    is_text = isinstance(step, str)
    part = {"text": step} if is_text else {"functionCall": {"name": step[0], "args": step[1]}}
    yield {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}


_PROTOCOLS = {
    "/chat/completions": _chat_completions,
    "/messages": _messages,
    "/responses": _responses,
    ":streamGenerateContent": _generate_content,
}
