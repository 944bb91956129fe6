"""A scripted HTTP server on loopback, for the failures that a real one will not give on demand."""

import http.server
import json
import threading
import time


class Scripted(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, content, headers=()):
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def do_GET(self):
        self.answer(200, {"models": [{"model": "mock:latest", "digest": self.server.digest}]})

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.received.append((time.monotonic(), self.headers, body))
        if server.failures:
            return self.answer(*server.failures.pop(0))
        server.stopping.wait(server.delay)
        message = {"role": "assistant", "content": server.reply(body["messages"])}
        self.answer(200, {"message": message, "choices": [{"message": message}]})


def serve():
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Scripted)
    server.url = f"http://127.0.0.1:{server.server_port}"
    server.received, server.failures, server.delay, server.digest = [], [], 0, "one"
    server.stopping = threading.Event()
    server.reply = lambda messages: "yes"
    server.handle_error = lambda *_: None  # clients hang up on purpose
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.stopping.set()
    server.shutdown()
    server.server_close()
