"""The real installer, against a loopback channel that serves a package of one shell script."""

import hashlib
import io
import json
import os
import signal
import ssl
import stat
import subprocess
import sys
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from rattler import Subdir

from scalebank.db import programs
from scalebank.errors import Refusal
from tests.db.certificates import create_certificate
from tests.servers import SCALEBANK, environment

PLATFORM = str(Subdir.current())
PACKAGE_FILE = "postgresql-18.1-h0_0.tar.bz2"
PACKAGE_PATH = f"{PLATFORM}/{PACKAGE_FILE}"
PACKAGE_INDEX = {"name": "postgresql", "version": "18.1", "build": "h0_0", "build_number": 0}


def build_package():
    paths = {"paths_version": 1, "paths": [{"_path": "bin/postgres", "path_type": "hardlink"}]}
    files = {
        "info/index.json": json.dumps(PACKAGE_INDEX),
        "info/paths.json": json.dumps(paths),
        "bin/postgres": "#!/bin/sh\necho 'postgres (PostgreSQL) 18.1'\n",
    }
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:bz2") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text), 0o775
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


class ChannelHandler(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.path.endswith(PACKAGE_FILE):
            self.server.download_count += 1
            self.server.download_started.set()
            self.server.download_allowed.wait(60)
        super().do_GET()

    def do_CONNECT(self):
        self.server.tunnel_targets.append(self.path)
        self.send_error(403)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def start_channel(tmp_path, monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    directory, package, servers = tmp_path / "channel", build_package(), []
    sha256 = hashlib.sha256(package).hexdigest()
    record = PACKAGE_INDEX | {"sha256": sha256, "subdir": PLATFORM}
    for subdir, packages in {PLATFORM: {PACKAGE_FILE: record}, "noarch": {}}.items():
        (directory / subdir).mkdir(parents=True)
        (directory / subdir / "repodata.json").write_text(json.dumps({"packages": packages}))
    (directory / PACKAGE_PATH).write_bytes(package)

    def start_server(tls_context=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), partial(ChannelHandler, directory=tmp_path))
        if tls_context:
            server.socket = tls_context.wrap_socket(server.socket, server_side=True)
        server.origin = f"{'https' if tls_context else 'http'}://127.0.0.1:{server.server_port}"
        server.url, server.locks = f"{server.origin}/channel", {PLATFORM: {PACKAGE_PATH: sha256}}
        server.download_count, server.tunnel_targets = 0, []
        server.download_started, server.download_allowed = threading.Event(), threading.Event()
        server.download_allowed.set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return server

    yield start_server
    for server in servers:
        server.download_allowed.set()
        server.shutdown()
        server.server_close()


@pytest.fixture
def channel(start_channel):
    return start_channel()


def install_and_read_version(cache_directory, channel, locks=None):
    bin_directory = programs.ensure_installed(cache_directory, channel.url, locks or channel.locks)
    return programs.read_major_version(programs.find_program("postgres", bin_directory))


def assert_names_setting(error, code="postgres_unavailable"):
    assert error.value.code == code
    assert "SCALEBANK_POSTGRES_BIN_DIR" in error.value.message


def test_concurrent_first_uses_download_once(tmp_path, channel):
    with ThreadPoolExecutor() as pool:
        versions = list(pool.map(install_and_read_version, [tmp_path / "cache"] * 4, [channel] * 4))
    assert (versions, channel.download_count) == ([18] * 4, 1)


def test_platform_without_lock_is_solved(tmp_path, channel):
    assert install_and_read_version(tmp_path / "cache", channel, {"another-platform": {}}) == 18


@pytest.mark.parametrize("umask", [0o000, 0o077])
def test_installation_is_readable_by_all_and_writable_by_owner_only(tmp_path, channel, umask):
    previous_umask = os.umask(umask)
    try:
        bin_directory = programs.ensure_installed(tmp_path / "cache", channel.url, channel.locks)
    finally:
        os.umask(previous_umask)
    paths = [tmp_path / "cache", bin_directory.parent, bin_directory, bin_directory / "postgres"]
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o755] * 4


def test_killed_installation_is_repeated(tmp_path, channel):
    channel.download_allowed.clear()
    code = (
        "from pathlib import Path; from scalebank.db.programs import ensure_installed; "
        f"ensure_installed(Path({str(tmp_path / 'cache')!r}), {channel.url!r}, {channel.locks!r})"
    )
    with subprocess.Popen([sys.executable, "-c", code], start_new_session=True) as process:
        assert channel.download_started.wait(60)
        os.killpg(process.pid, signal.SIGKILL)
    channel.download_allowed.set()
    assert install_and_read_version(tmp_path / "cache", channel) == 18
    assert channel.download_count == 2


@pytest.mark.parametrize("path", [PACKAGE_PATH, f"{PLATFORM}/missing-1-h0_0.conda"])
def test_hash_mismatch_or_missing_package_installs_nothing(tmp_path, channel, path):
    with pytest.raises(Refusal) as error:
        install_and_read_version(tmp_path / "cache", channel, {PLATFORM: {path: "0" * 64}})
    assert_names_setting(error)
    assert [entry.name for entry in (tmp_path / "cache").iterdir()] == ["install.lock"]


def test_cache_directory_writable_by_others_is_rejected_and_unchanged(tmp_path, channel):
    cache_directory = tmp_path / "cache"
    install_and_read_version(cache_directory, channel)
    cache_directory.chmod(0o777)
    with pytest.raises(Refusal) as error:
        install_and_read_version(cache_directory, channel)
    assert_names_setting(error)
    assert stat.S_IMODE(cache_directory.stat().st_mode) == 0o777


@pytest.mark.skipif(sys.platform != "linux", reason="macOS takes certificates from its keychain")
def test_download_honors_ssl_cert_file_and_https_proxy(tmp_path, start_channel, monkeypatch):
    certificate, key = create_certificate(tmp_path)
    tls_context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls_context.load_cert_chain(certificate, key)
    channel, proxy = start_channel(tls_context), start_channel()
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert install_and_read_version(tmp_path / "direct", channel) == 18

    monkeypatch.setenv("HTTPS_PROXY", proxy.origin)
    with pytest.raises(Refusal) as error:
        install_and_read_version(tmp_path / "proxied", channel)
    assert_names_setting(error)
    assert set(proxy.tunnel_targets) == {f"127.0.0.1:{channel.server_port}"}


def test_bin_directory_without_programs_is_reported_before_data_is_created(tmp_path):
    variables = environment(data_dir=tmp_path / "data", postgres_bin_dir=tmp_path)
    result = subprocess.run([SCALEBANK, "migrate"], env=variables, capture_output=True, text=True)
    assert result.returncode == 1
    assert "postgres_unavailable" in result.stderr
    assert not (tmp_path / "data").exists()
