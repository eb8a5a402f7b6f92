"""The receiver of the stored webhook. Its port is part of the stored URL, so it is fixed."""

import errno
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.servers import eventually

WEBHOOK_PORT = 28517
WEBHOOK_URL = f"http://127.0.0.1:{WEBHOOK_PORT}/scalebank"


@contextmanager
def receive_webhooks(failure_count=0):
    """Yield the list of received `(headers, body)`. The first `failure_count` requests get status 500.

    Enter this before starting a worker, so that no delivery can reach another process's port.
    """
    deliveries = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            deliveries.append((dict(self.headers), self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(500 if len(deliveries) <= failure_count else 204)
            self.end_headers()

        def log_message(self, *_):
            """Suppress the access log."""

    def bind_port():
        try:
            return HTTPServer(("127.0.0.1", WEBHOOK_PORT), Handler)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
            return None  # A concurrent test run holds the port until its workers stop.

    with eventually(bind_port, 180) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield deliveries
        finally:
            server.shutdown()
