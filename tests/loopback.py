"""HTTP and HTTPS servers on loopback, for tests of proxies and webhook receivers."""

import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def create_certificate(directory, subject_alt_name):
    """Return the path of a PEM file with a new self-signed certificate and its key."""
    path = directory / "certificate.pem"
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test"
    extension = f"subjectAltName={subject_alt_name}"
    command = ["openssl", *options.split(), "-addext", extension, "-keyout", "-", "-out", "-"]
    path.write_bytes(subprocess.run(command, check=True, capture_output=True).stdout)
    return path


@contextmanager
def serve_http(handle_request, certificate_path=None):
    """Serve on a free port, over TLS if `certificate_path` is set, and yield the port.

    `handle_request(method, path, headers, body)` returns the status, a list of header pairs and the body.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            request_body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = handle_request(self.command, self.path, dict(self.headers), request_body)
            self.send_response_only(status)
            for name, value in headers:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate_path:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate_path)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()
