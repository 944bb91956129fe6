"""A scripted HTTP server on loopback, for the failures that a real one will not give on demand.

It speaks both Ollama's API and OpenAI's. A test sets any of these on it:

- `reply(messages)`: the text of an answer.
- `respond(body)`: the whole response, as (status, content, headers). `chat` makes a content.
- `failures`: responses that are given first, in turn.
- `delay`, `drip`: seconds before a response, and between its bytes.
"""

import http.server
import json
import math
import threading
import time


def chat(text, finish="stop", tokens=None, **message):
    """A response that both kinds of client can read. `tokens` are (token, [(other, chance)])."""
    message = {"role": "assistant", "content": text, **message}
    logprobs = tokens and [
        {
            "token": token,
            "logprob": 0,
            "top_logprobs": [{"token": t, "logprob": math.log(p)} for t, p in others],
        }
        for token, others in tokens
    ]
    choice = {"message": message, "finish_reason": finish, "logprobs": {"content": logprobs}}
    return {"message": message, "done_reason": finish, "logprobs": logprobs, "choices": [choice]}


def token_limit(body):
    limits = body | body.get("options", {})
    return next(
        limits[n] for n in ("max_tokens", "max_completion_tokens", "num_predict") if n in limits
    )


class Scripted(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, content, headers=(), drip=0):
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        for piece in (bytes([byte]) for byte in data) if drip else [data]:
            self.wfile.write(piece)
            self.server.stopping.wait(drip)

    def do_GET(self):
        self.answer(200, {"models": [{"model": self.server.model, "digest": self.server.digest}]})

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.paths.append(self.path)
        server.received.append((time.monotonic(), self.headers, body))
        if server.failures:
            return self.answer(*server.failures.pop(0))
        server.stopping.wait(server.delay)
        self.answer(*server.respond(body), drip=server.drip)


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """Clients hang up on purpose."""


def serve():
    server = Server(("127.0.0.1", 0), Scripted)
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.received, server.paths, server.failures = [], [], []
    server.delay, server.drip, server.model, server.digest = 0, 0, "mock:latest", "one"
    server.stopping = threading.Event()
    server.reply = lambda messages: "yes"
    server.respond = lambda body: (200, chat(server.reply(body["messages"])))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.stopping.set()
    server.shutdown()
    server.server_close()
