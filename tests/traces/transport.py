"""Checks how spans reach a collector: TLS, client certificates, proxies, redirects and timeouts."""

import base64
import contextlib
import json
import os
import select
import socket
import ssl
import subprocess
import tempfile
import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

AOS = os.environ["AOS_BINARY"]
PLAN = "title = 'Spans'\nbudget = { max_wall_clock = '1h' }\n[tasks.work]\ncommand = 'true'\n"
NEW_KEY = "-newkey rsa:2048 -nodes"


class Handler(BaseHTTPRequestHandler):
    """Serves as a collector, and as an HTTP proxy."""

    server: "Server"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append(self)
        if self.path == "/hang/v1/traces":
            self.rfile.read(1)
            return
        self.send_response(307 if self.path == "/moved/v1/traces" else 200)
        self.send_header("Location", "/v1/traces")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def do_CONNECT(self) -> None:
        self.server.requests.append(self)
        with socket.create_connection(("127.0.0.1", int(self.path.split(":")[1]))) as upstream:
            self.send_response(200)
            self.end_headers()
            other_end = {self.connection: upstream, upstream: self.connection}
            with contextlib.suppress(OSError):
                while data := (ready := select.select(list(other_end), [], [])[0][0]).recv(65536):
                    other_end[ready].sendall(data)

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    def __init__(self, tls: ssl.SSLContext | None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests: list[Handler] = []
        self.url = f"{'https' if tls else 'http'}://localhost:{self.server_port}"
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Transport(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        os.chdir(cls.enterClassContext(tempfile.TemporaryDirectory()))
        Path("localhost.ext").write_text("subjectAltName=DNS:localhost")
        self_signed = f"req -x509 {NEW_KEY} -subj /CN=test -addext subjectAltName=DNS:"
        sign = "x509 -req -in leaf.csr -CA ca.pem -CAkey ca.key"
        for command in [
            f"req -x509 {NEW_KEY} -subj /CN=authority -keyout ca.key -out ca.pem",
            f"{self_signed}localhost -keyout own.key -out own.pem",
            f"{self_signed}other.example -keyout misnamed.key -out misnamed.pem",
            f"req {NEW_KEY} -subj /CN=leaf -keyout leaf.key -out leaf.csr",
            f"{sign} -extfile localhost.ext -out leaf.pem",
            f"{sign} -out client.pem",
            "x509 -in own.pem -key own.key -days -1 -out expired.pem",
        ]:
            subprocess.run(["openssl", *command.split()], check=True, capture_output=True)
        Path("expired.key").write_text(Path("own.key").read_text())
        Path("both.pem").write_text(Path("client.pem").read_text() + Path("leaf.key").read_text())

    def serve(self, certificate: str = "", needs_client_certificate: bool = False) -> Server:
        tls = None
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(f"{certificate}.pem", f"{certificate}.key")
            if needs_client_certificate:
                tls.verify_mode = ssl.CERT_REQUIRED
                tls.load_verify_locations("ca.pem")
        server = self.enterContext(Server(tls))
        self.addCleanup(server.shutdown)
        return server

    def export(self, endpoint: str, settings: dict[str, str] | None = None, **variables: str) -> str:
        """Runs a goal. Returns the trouble that the exporter reports, which is empty if the spans were taken."""
        root = Path(tempfile.mkdtemp(dir=".")).resolve()
        (root / "plan.toml").write_text(PLAN)
        env = {"PATH": os.environ["PATH"], "HOME": str(root), "OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, **variables}
        for name, value in (settings or {}).items():
            env[f"OTEL_EXPORTER_OTLP_{name}"] = os.path.abspath(value) if os.path.exists(value) else value
        subprocess.run([AOS, "run", "plan.toml"], cwd=root, env=env, check=True, capture_output=True)
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            for ledger in root.glob("**/run/traces.json"):
                state = json.loads(ledger.read_text())
                if state["trouble"] or (state["bookmark"] or {}).get("seq", 0) >= last_span_event(root):
                    return str(state["trouble"] or "")
            time.sleep(0.05)
        self.fail("the exporter neither sent the spans nor gave up")

    def test_a_private_authority_is_trusted_only_when_it_is_named(self) -> None:
        collector = self.serve("leaf")
        self.assertIn("certificate", self.export(collector.url))
        self.assertEqual(collector.requests, [])
        self.assertEqual(self.export(collector.url, {"CERTIFICATE": "ca.pem"}), "")
        self.assertEqual(self.export(collector.url, SSL_CERT_FILE=os.path.abspath("ca.pem")), "")

    def test_a_self_signed_certificate_must_be_named_current_and_for_this_host(self) -> None:
        self.assertEqual(self.export(self.serve("own").url, {"CERTIFICATE": "own.pem"}), "")
        for served, trusted in [("own", "ca"), ("misnamed", "misnamed"), ("expired", "expired")]:
            with self.subTest(served):
                collector = self.serve(served)
                self.assertIn("certificate", self.export(collector.url, {"CERTIFICATE": f"{trusted}.pem"}))
                self.assertEqual(collector.requests, [])

    def test_a_client_certificate_is_presented_with_its_key_from_either_file(self) -> None:
        url, trust = self.serve("leaf", needs_client_certificate=True).url, {"CERTIFICATE": "ca.pem"}
        self.assertEqual(self.export(url, trust | {"CLIENT_CERTIFICATE": "client.pem", "CLIENT_KEY": "leaf.key"}), "")
        self.assertEqual(self.export(url, trust | {"CLIENT_CERTIFICATE": "both.pem"}), "")
        self.assertIn("key", self.export(url, trust | {"CLIENT_CERTIFICATE": "client.pem"}))

    def test_proxies_are_used_by_scheme_and_with_their_passwords(self) -> None:
        proxy, plain, secure = self.serve(), self.serve(), self.serve("leaf")
        self.assertEqual(self.export(plain.url, HTTPS_PROXY=proxy.url), "")
        self.assertEqual(self.export(plain.url, http_proxy=proxy.url, NO_PROXY="localhost"), "")
        self.assertEqual(proxy.requests, [])
        self.assertEqual(self.export(plain.url, http_proxy=proxy.url), "")
        self.assertEqual(proxy.requests[-1].path, f"{plain.url}/v1/traces")
        with_password = proxy.url.replace("//", "//me:a%40b@")
        self.assertEqual(self.export(secure.url, {"CERTIFICATE": "ca.pem"}, HTTPS_PROXY=with_password), "")
        self.assertEqual(proxy.requests[-1].command, "CONNECT")
        self.assertEqual(proxy.requests[-1].headers["Proxy-Authorization"], basic("me:a@b"))

    def test_a_password_in_the_url_is_sent_and_never_follows_a_redirect(self) -> None:
        collector = self.serve()
        trouble = self.export(collector.url.replace("//", "//me:secret@") + "/moved")
        self.assertIn("answered 307", trouble)
        self.assertNotIn("secret", trouble)
        seen = {(request.path, request.headers["Authorization"]) for request in collector.requests}
        self.assertEqual(seen, {("/moved/v1/traces", basic("me:secret"))})

    def test_a_request_that_hangs_is_given_up_and_tried_again(self) -> None:
        collector = self.serve("leaf")
        trouble = self.export(f"{collector.url}/hang", {"CERTIFICATE": "ca.pem", "TIMEOUT": "2000"})
        self.assertIn("timeout", trouble)
        self.assertGreater(len(collector.requests), 1)


def basic(credentials: str) -> str:
    return f"Basic {base64.b64encode(credentials.encode()).decode()}"


def last_span_event(root: Path) -> int:
    """Returns the number of the event that ends the goal, and with it the last span."""
    events = map(json.loads, next(root.glob("**/state/events.ndjson")).read_text().splitlines())
    return int(next(event["seq"] for event in events if event["type"] == "goal.achieved"))


if __name__ == "__main__":
    unittest.main()
