"""A scripted model provider on loopback. It speaks Messages, Responses, chat completions and Gemini's API.

The newest user text decides the answer:
  RUN{command}   call the harness's shell tool, then reply "ran: <output>"
  TOOL{name json}  call that tool of Karsa's through MCP, then reply "ran: <result>"
  SAY{text}      reply with the text (several are joined)
  RECALL         reply with every WORD{...} in the conversation so far
  anything else  reply "ok"
"""

import itertools
import json
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

INPUT, CACHED, OUTPUT = 100, 40, 7
ids = itertools.count(1)


def texts(content):
    if isinstance(content, str):
        return [content]
    return [part["text"] for part in content or [] if isinstance(part.get("text"), str)]


def history(body):
    """The conversation as (role, text) pairs; roles are user, assistant, call and tool."""
    for content in body.get("contents", []):
        for part in content["parts"]:
            if "functionResponse" in part:
                yield "tool", "".join(map(str, part["functionResponse"]["response"].values()))
            else:
                role = "call" if "functionCall" in part else "user" if content["role"] == "user" else "assistant"
                yield role, part.get("text", "")
    for item in body.get("messages") or body.get("input") or []:
        kind, role, content = item.get("type"), item.get("role"), item.get("content")
        parts = content if isinstance(content, list) else []
        if kind in ("function_call_output", "custom_tool_call_output"):
            yield "tool", "".join(texts(item["output"]))
        elif (
            kind in ("function_call", "custom_tool_call")
            or item.get("tool_calls")
            or any(part.get("type") == "tool_use" for part in parts)
        ):
            yield "call", ""
        elif role:
            for part in parts:
                if part.get("type") == "tool_result":
                    yield "tool", "".join(texts(part["content"]))
            for text in texts(content):
                # Claude Code passes on a steering message under the system role.
                yield "user" if "sent a new message while you were working" in text else role, text


def decide(body):
    """Returns ("run", command), ("tool", "name json") or ("say", text)."""
    past = list(history(body))
    answered = max((at for at, (role, _) in enumerate(past) if role in ("assistant", "call")), default=-1)
    fresh = past[answered + 1 :]
    asked = "\n".join(text for role, text in fresh if role in ("user", "tool"))
    said = re.findall(r"SAY\{(.*?)\}", asked, re.S)
    outputs = [text for role, text in fresh if role == "tool"]
    if outputs and "RECALL" not in asked:
        return "say", " ".join(["ran:", *outputs, *said])
    if tools := re.findall(r"TOOL\{(\w+ .*?\})\}(?=\s|$)", asked, re.S):
        return "tool", tools[-1]
    if commands := re.findall(r"RUN\{(.*?)\}(?=\s|$)", asked, re.S):
        return "run", commands[-1]
    if "RECALL" in asked:
        words = re.findall(r"WORD\{(.*?)\}", "\n".join(text for _, text in past))
        return "say", "I remember: " + (" ".join(words) or "nothing")
    return "say", " ".join(said) if said else "ok"


def pieces(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def messages_events(body, action, text):
    usage = {
        "input_tokens": INPUT,
        "cache_read_input_tokens": CACHED,
        "cache_creation_input_tokens": 0,
        "output_tokens": 1,
    }
    yield {
        "type": "message_start",
        "message": {
            "id": f"msg_{next(ids)}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [],
            "usage": usage,
        },
    }
    if action == "run":
        block = {"type": "tool_use", "id": f"toolu_{next(ids)}", "name": "Bash", "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": json.dumps({"command": text})}]
    elif action == "tool":
        name, arguments = text.split(" ", 1)
        block = {"type": "tool_use", "id": f"toolu_{next(ids)}", "name": f"mcp__karsa__{name}", "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": arguments}]
    else:
        block = {"type": "text", "text": ""}
        deltas = [{"type": "text_delta", "text": piece} for piece in pieces(text)]
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    for delta in deltas:
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "end_turn" if action == "say" else "tool_use"},
        "usage": {"output_tokens": OUTPUT},
    }
    yield {"type": "message_stop"}


def codex_tool_call(body, name, arguments):
    if body.get("tools"):
        return {"type": "function_call", "namespace": "mcp__karsa", "name": name, "arguments": arguments}
    code = f"text((await tools.mcp__karsa__{name}({arguments})).content[0].text)"
    return {"type": "custom_tool_call", "name": "exec", "input": code}


def responses_events(body, action, text):
    response, number = {"id": f"resp_{next(ids)}"}, next(ids)
    yield {"type": "response.created", "response": response}
    arguments = json.dumps({"cmd": text, "yield_time_ms": 30000})
    if action == "say":
        item = {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": []}
        yield {"type": "response.output_item.added", "item": item}
        for piece in pieces(text):
            yield {"type": "response.output_text.delta", "item_id": item["id"], "delta": piece}
        item = item | {"content": [{"type": "output_text", "text": text}]}
    elif action == "tool":
        item = {"call_id": f"call_{number}"} | codex_tool_call(body, *text.split(" ", 1))
    elif any(tool.get("name") == "exec_command" for tool in body.get("tools") or []):
        item = {"type": "function_call", "call_id": f"call_{number}", "name": "exec_command", "arguments": arguments}
    else:  # Codex's code mode, where the one tool takes JavaScript
        item = {
            "type": "custom_tool_call",
            "call_id": f"call_{number}",
            "name": "exec",
            "input": f"text((await tools.exec_command({arguments})).output)",
        }
    yield {"type": "response.output_item.done", "item": item}
    usage = {
        "input_tokens": INPUT + CACHED,
        "input_tokens_details": {"cached_tokens": CACHED},
        "output_tokens": OUTPUT,
        "total_tokens": INPUT + CACHED + OUTPUT,
    }
    yield {"type": "response.completed", "response": response | {"usage": usage}}


def completions_events(body, action, text):
    chunk = {"id": f"chatcmpl-{next(ids)}", "object": "chat.completion.chunk", "model": body["model"]}
    call = {
        "index": 0,
        "id": f"call_{next(ids)}",
        "type": "function",
        "function": {"name": "bash", "arguments": json.dumps({"command": text, "description": "scripted"})},
    }
    if action == "tool":
        call["function"] = dict(zip(("name", "arguments"), f"karsa_{text}".split(" ", 1)))
    for delta in [{"tool_calls": [call]}] if action != "say" else [{"content": piece} for piece in pieces(text)]:
        yield chunk | {"choices": [{"index": 0, "delta": {"role": "assistant"} | delta}]}
    reason = "stop" if action == "say" else "tool_calls"
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
    yield chunk | {
        "choices": [],
        "usage": {
            "prompt_tokens": INPUT + CACHED,
            "completion_tokens": OUTPUT,
            "prompt_tokens_details": {"cached_tokens": CACHED},
        },
    }


def gemini_events(_, action, text):
    call = {"functionCall": {"name": "run_shell_command", "args": {"command": text}}}
    for part in [{"text": piece} for piece in pieces(text) if piece] if action == "say" else [call]:
        yield {"candidates": [{"content": {"role": "model", "parts": [part]}}]}
    usage = {"promptTokenCount": INPUT + CACHED, "cachedContentTokenCount": CACHED, "candidatesTokenCount": OUTPUT}
    yield {"candidates": [{"content": {"role": "model", "parts": []}, "finishReason": "STOP"}], "usageMetadata": usage}


DIALECTS = {
    "streamGenerateContent": gemini_events,
    "/v1/messages": messages_events,
    "/v1/responses": responses_events,
    "/v1/chat/completions": completions_events,
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    @property
    def key(self):
        bearer = self.headers.get("Authorization", "").removeprefix("Bearer ")
        return self.headers.get("x-api-key") or self.headers.get("x-goog-api-key") or bearer

    def do_GET(self):
        """The models, two to a page."""
        model = self.server.model
        model.listings.append({"path": self.path, "key": self.key})
        if model.intercept_list and model.intercept_list(self):
            return
        if not model.accepts(self.key):
            return self.fail(401, f"Incorrect API key provided: {self.key}")
        url = urlsplit(self.path)
        if url.path not in ("/v1/models", "/v1beta/models"):
            return self.fail(404, "no such route")
        query = dict(parse_qsl(url.query))
        after = query.get("after") or query.get("after_id") or query.get("pageToken")
        rest = model.names[model.names.index(after) + 1 if after else 0 :]
        page, last = rest[:2], rest[1] if rest[2:] else None
        if url.path == "/v1beta/models":
            return self.send_json(200, {"models": [{"name": f"models/{one}"} for one in page], "nextPageToken": last})
        self.send_json(200, {"data": [{"id": one} for one in page], "has_more": bool(last), "last_id": last})

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model = self.server.model
        model.requests.append({"path": self.path, "key": self.key, "body": self.body, "headers": dict(self.headers)})
        if model.intercept and model.intercept(self):
            return
        if not model.accepts(self.key):
            return self.fail(401, f"Incorrect API key provided: {self.key}")
        events = DIALECTS.get(self.path.split("?")[0].split(":")[-1])
        if not events:
            return self.fail(404, "no such route")
        self.start_stream()
        action, text = ("say", "") if model.silent else model.decide(self.body)
        for event in events(self.body, action, text):
            if model.before_last_piece and json.dumps(pieces(text)[1]) in json.dumps(event):
                model.before_last_piece()
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.chunk(f"{name}data: {json.dumps(event)}\n\n")
        if events is completions_events:
            self.chunk("data: [DONE]\n\n")
        self.chunk("")

    def start_stream(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def chunk(self, text):
        data = text.encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def fail(self, status, message, code=None):
        error = {"type": "invalid_request_error", "message": message, "code": code}
        return self.send_json(status, {"type": "error", "error": error})

    def send_json(self, status, value):
        data = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
        return True


class Server(ThreadingHTTPServer):
    def handle_error(self, request, client_address):
        pass  # tests cut connections on purpose


class Model:
    """`intercept(handler)` may answer a request itself, and returns true when it has.
    `before_last_piece()` is called in the middle of a reply. While `silent`, replies are empty.
    It lists `names` as its models, unless `intercept_list(handler)` answers. `other_keys` work too."""

    def __init__(self, key, certificate=None, port=0):
        self.key, self.requests, self.decide = key, [], decide
        self.intercept, self.before_last_piece, self.silent = None, None, False
        self.names, self.listings, self.intercept_list, self.other_keys = [], [], None, set()
        self.server = Server(("127.0.0.1", port), Handler)
        self.server.model = self
        self.port = self.server.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            self.server.socket = context.wrap_socket(self.server.socket, server_side=True)
            self.url = f"https://localhost:{self.port}"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def accepts(self, key):
        return key == self.key or key in self.other_keys

    def close(self):
        self.server.shutdown()
        self.server.server_close()
