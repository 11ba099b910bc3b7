"""A mock model API. It asks for one shell command, and once it has the result, says DONE."""

import http.server
import json
import re
import uuid

DONE = "The mock model is done."
ANTHROPIC_SHELLS = {"Bash", "bash", "exec"}


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


def last_result(messages, earlier_calls):
    results = [block for message in messages if isinstance(message["content"], list)
               for block in message["content"] if block["type"] == "tool_result"]
    return str(results[-1].get("content")) if len(results) > earlier_calls else None


def suspended_run(result):
    """OpenClaw gives a call ten seconds. If the command is pending then, the model must wait."""
    found = re.match(r'{"status":"waiting","runId":"(.+?)"', result)
    return found and found[1]


def ran_out_of_time(result):
    """If those seconds pass before the command is even reached, the model must ask again."""
    return "code mode timeout exceeded" in result


def anthropic_events(request, model):
    command, call = model.command, model.call
    shells = ANTHROPIC_SHELLS & {tool["name"] for tool in request.get("tools", [])}
    result = last_result(request["messages"], model.earlier_calls)
    if shells and (result is None or ran_out_of_time(result)):
        block = {"type": "tool_use", "id": new_id("toolu"), "name": shells.pop(), "input": {}}
        arguments = {"command": command, "description": "Write a file"}
        if block["name"] == "exec":  # OpenClaw's takes JavaScript, which can call its shell
            in_foreground = json.dumps({"command": command, "yieldMs": 120_000})
            arguments = {"code": f"return await exec({in_foreground})"}
        if call:
            block["name"], arguments = call
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    elif shells and (run := suspended_run(result)):
        block = {"type": "tool_use", "id": new_id("toolu"), "name": "wait", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"runId": run})}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": DONE}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": new_id("msg"), "type": "message", "role": "assistant", "content": [],
               "model": request["model"], "usage": usage}
    reason = "tool_use" if block["type"] == "tool_use" else "end_turn"
    return [{"type": "message_start", "message": message},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage},
            {"type": "message_stop"}]


def openai_events(request, model):
    if json.dumps(request["input"]).count('"function_call_output"') <= model.earlier_calls:
        item = {"type": "function_call", "call_id": new_id("call"), "name": "exec_command",
                "arguments": json.dumps({"cmd": model.command})}
    else:
        item = {"type": "message", "role": "assistant", "id": new_id("msg"),
                "content": [{"type": "output_text", "text": DONE}]}
    response = {"id": new_id("resp")}
    return [{"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response}]


def gemini_events(request, model):
    command = model.command
    if request.get("tools") and '"functionResponse"' not in json.dumps(request["contents"]):
        part = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
        # Gemini CLI 0.72 attaches no image that a prompt names, so a model has to ask for it.
        # This one knows only what the request says.
        said = json.dumps(request["contents"])
        if named := re.search(r"read_file on (\S+/)PATH.*@(\S+\.png)", said):
            path = named[1] + named[2]
            part = {"functionCall": {"name": "read_file", "args": {"file_path": path}}}
    else:
        part = {"text": DONE}
    content = {"role": "model", "parts": [part]}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]


DIALECTS = {"/v1/messages": anthropic_events, "/v1/responses": openai_events,
            ":streamGenerateContent": gemini_events}


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self, status, content_type, body):
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def do_GET(self):
        # 426 tells Codex to stop trying WebSockets.
        self.answer(426 if self.headers["Upgrade"] else 404, "text/plain", b"")

    do_HEAD = do_GET

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = self.path.partition("?")[0]
        dialect = next((DIALECTS[end] for end in DIALECTS if path.endswith(end)), None)
        self.server.requests.append(f"{path}\n{self.headers}{body.decode(errors='replace')}")
        if self.server.demands not in str(self.headers):
            return self.answer(401, "text/plain", b"")
        if not dialect:
            return self.answer(404, "text/plain", b"")
        stream = "".join((f"event: {event['type']}\n" if "type" in event else "")
                         + f"data: {json.dumps(event)}\n\n"
                         for event in dialect(json.loads(body), self.server))
        self.answer(200, "text/event-stream", stream.encode())

    def log_message(self, *_):
        pass


class Model(http.server.ThreadingHTTPServer):
    def __init__(self, address, port=0):
        super().__init__((address, port), Handler)
        self.url = f"http://{address}:{self.server_port}"
        self.command = "echo written > proof"
        self.call = None  # a tool's name and arguments, in the place of the command
        self.earlier_calls = 0  # the calls of the turns before this one
        self.demands = ""  # a key
        self.requests = []

    def tool_results(self):
        """How each one in the last request begins, to explain a turn that did nothing."""
        return re.findall(r'"tool_result".{0,400}', self.requests[-1])

    def has_seen(self, *texts):
        """Whether one request held them all, in its path, headers or body."""
        return any(all(text in request for text in texts) for request in self.requests)
