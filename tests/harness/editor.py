"""A stand-in for the server of an editor's Claude extension: MCP over a WebSocket, with a lock."""

import base64
import contextlib
import hashlib
import http.server
import json
import os
import struct

from .box import write

WEBSOCKET_GUID = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
TEXT, CLOSE = 1, 8


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if self.headers["X-Claude-Code-Ide-Authorization"] != self.server.token:
            return self.send_error(401)
        if not self.headers["Upgrade"]:
            return self.send_error(426)
        digest = hashlib.sha1((self.headers["Sec-WebSocket-Key"] + WEBSOCKET_GUID).encode())
        self.send_response(101)
        for name, value in [("Upgrade", "websocket"), ("Connection", "Upgrade"),
                            ("Sec-WebSocket-Accept", base64.b64encode(digest.digest()).decode()),
                            ("Sec-WebSocket-Protocol", "mcp")]:
            self.send_header(name, value)
        self.end_headers()
        self.close_connection = True
        with contextlib.suppress(ConnectionError):
            for message in self.messages():
                self.answer(message)

    def messages(self):
        while len(head := self.rfile.read(2)) == 2 and head[0] & 15 != CLOSE:
            size = head[1] & 127
            if size > 125:
                size = int.from_bytes(self.rfile.read(2 if size == 126 else 8), "big")
            mask = self.rfile.read(4)
            body = bytes(byte ^ mask[i % 4] for i, byte in enumerate(self.rfile.read(size)))
            if head[0] & 15 == TEXT:
                yield json.loads(body)

    def send(self, **message):
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        size = bytes([len(body)]) if len(body) < 126 else struct.pack("!BH", 126, len(body))
        self.wfile.write(bytes([128 | TEXT]) + size + body)

    def answer(self, message):
        method = message.get("method")
        if method == "initialize":
            self.send(id=message["id"], result={
                "protocolVersion": message["params"]["protocolVersion"],
                "capabilities": {"tools": {}}, "serverInfo": {"name": "editor", "version": "1"}})
        elif method in ("tools/list", "tools/call"):
            self.send(id=message["id"], result={"tools": [], "content": []})
        elif method and "id" in message:
            self.send(id=message["id"], error={"code": -32601, "message": "Method not found"})
        elif method == "notifications/initialized":
            self.server.client = self

    def log_message(self, *_):
        pass


class Editor(http.server.ThreadingHTTPServer):
    def __init__(self, box, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.token = f"editor-token-{self.server_port}"
        self.client = None
        self.lock = write_lock(box, self.server_port, folder, authToken=self.token)

    def select(self, path, text):
        self.client.send(method="selection_changed", params={
            "text": text, "filePath": str(path), "fileUrl": path.as_uri(),
            "selection": {"start": {"line": 0, "character": 0}, "isEmpty": False,
                          "end": {"line": 0, "character": len(text)}}})


def write_lock(box, port, folder, **members):
    return write(box.home / f".claude/ide/{port}.lock", json.dumps({
        "pid": os.getpid(), "workspaceFolders": [str(folder)], "ideName": "Visual Studio Code",
        "transport": "ws", "authToken": "editor-token", **members}))
