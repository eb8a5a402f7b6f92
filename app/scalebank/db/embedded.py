"""The embedded PostgreSQL server: a private Unix socket, and no TCP.

Any number of commands may use one data folder at once. The first starts the server and the last to
leave stops it, so a server that a killed command left behind is simply taken over.
"""

import fcntl
import hashlib
import os
import pwd
import shutil
import signal
import socket
import stat
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import psycopg
from filelock import FileLock

from scalebank.db.programs import BIN_DIR_SETTING, find_program, read_major_version
from scalebank.errors import Refusal

_START_SECONDS = 300  # recovery after a crash counts


@contextmanager
def running(data_dir: Path, bin_directory: Path | None = None) -> Iterator[Postgres]:
    # A first download comes before the locks and the start's timeout.
    bin_directory = find_program("postgres", bin_directory).parent
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    server = Postgres(data_dir.resolve(), bin_directory)
    with (data_dir / "postgres-users.lock").open("w") as users:
        with server.lock:
            fcntl.flock(users, fcntl.LOCK_SH)
        try:
            server.ensure_running()
            yield server
        finally:
            with server.lock:
                with suppress(BlockingIOError):
                    fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    server.stop()
                fcntl.flock(users, fcntl.LOCK_UN)


class Postgres:
    def __init__(self, data_dir: Path, bin_directory: Path | None = None) -> None:
        self._bin_directory = bin_directory
        self.data = data_dir / "postgres"
        self.lock = FileLock(data_dir / "postgres-start.lock")
        self._log = data_dir / "postgres.log"
        # A socket's path has about 100 bytes at most, so it cannot lie under the data folder or $TMPDIR.
        self._runtime = Path("/tmp", f"scalebank-{hashlib.sha256(bytes(data_dir)).hexdigest()[:16]}")
        self._sockets = self._runtime / "socket"
        self._account = _unprivileged_account(self.data) if os.geteuid() == 0 else None
        self._process: subprocess.Popen[bytes] | None = None
        self._has_answered = False

    @property
    def url(self) -> str:
        return f"postgresql://scalebank@/postgres?host={quote(str(self._sockets))}&port=5432"

    def ensure_running(self) -> None:
        """Start the server unless it runs, and wait until it takes queries."""
        deadline = time.monotonic() + _START_SECONDS
        with self.lock:
            self._prepare_runtime()
            if self._has_answered and not self._listens():
                self._end_process()  # it lives on if a cleaner of /tmp took its socket
            failures = 0
            while not self._answers():
                if time.monotonic() > deadline or failures > 50:
                    raise self._failure("start")
                starting = self._process is not None and self._process.poll() is None
                if not starting and not self._listens():
                    # The backends of a killed server take a moment to let go of its memory.
                    time.sleep(0.1 if failures else 0)
                    self._start()
                    failures += 1
                time.sleep(0.02)
            self._has_answered = True

    def stop(self) -> None:
        if self._listens():
            self._run("pg_ctl", "stop", "--mode=fast", "--silent").wait()
        self._end_process()
        shutil.rmtree(self._runtime, ignore_errors=True)

    def _end_process(self) -> None:
        if self._process is not None:
            self._process.send_signal(signal.SIGINT)  # PostgreSQL's fast shutdown
            self._process.wait()

    def _listens(self) -> bool:
        with socket.socket(socket.AF_UNIX) as probe:
            return probe.connect_ex(str(self._sockets / ".s.PGSQL.5432")) == 0

    def _answers(self) -> bool:
        return psycopg.pq.PGconn.ping(f"{self.url}&connect_timeout=5".encode()) == psycopg.pq.Ping.OK

    def _prepare_runtime(self) -> None:
        self._runtime.mkdir(mode=0o700, exist_ok=True)
        found = self._runtime.lstat()
        if found.st_uid != os.geteuid() or not stat.S_ISDIR(found.st_mode):
            raise Refusal(
                "database_unavailable",
                f"'{self._runtime}' belongs to another user. Run every command on this data folder "
                "as the same user, or remove that folder.",
            )
        self._runtime.chmod(0o711 if self._account else 0o700)
        self._make_private(self._sockets)

    def _make_private(self, folder: Path) -> None:
        folder.mkdir(mode=0o700, exist_ok=True)
        if self._account:
            os.chown(folder, self._account.pw_uid, self._account.pw_gid)

    def _start(self) -> None:
        program_version = read_major_version(find_program("postgres", self._bin_directory))
        if not self.data.exists():
            self._create()
        data_version = (self.data / "PG_VERSION").read_text().strip()
        if data_version != str(program_version):
            raise Refusal(
                "database_version",
                f"'{self.data}' holds data of PostgreSQL {data_version}, and the programs are version "
                f"{program_version}. Set {BIN_DIR_SETTING} to the programs of PostgreSQL {data_version}. "
                "To change versions, back up with those and restore to a new data directory.",
            )
        settings = {
            "listen_addresses": "",
            "port": 5432,
            "unix_socket_directories": self._sockets,
            "max_connections": 500,
            # Statements and the details of errors can quote responses.
            "log_error_verbosity": "terse",
            "log_min_error_statement": "panic",
            "log_checkpoints": "off",
            "wal_recycle": "off",  # a recycled segment keeps erased responses until it is overwritten
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        self._process = self._run("postgres", *options)

    def _create(self) -> None:
        """In another folder first, so that an interrupted start leaves no half-made database."""
        fresh = self.data.with_suffix(".new")
        shutil.rmtree(fresh, ignore_errors=True)
        self._make_private(fresh)
        options = ["--username=scalebank", "--auth=trust", "--encoding=UTF8", "--no-locale"]
        if self._run("initdb", *options, data=fresh).wait():
            raise self._failure("be set up")
        fresh.rename(self.data)

    def _run(self, program_name: str, *arguments: str, data: Path | None = None) -> subprocess.Popen[bytes]:
        program = find_program(program_name, self._bin_directory)
        data, account = data or self.data, self._account
        # The account may have no way through the folders above the data, such as root's home. It starts
        # inside and names the folder through /proc, so that nothing above has to be opened up.
        name = "/proc/self/cwd" if account and sys.platform == "linux" else str(data)
        self._log.touch(mode=0o600)
        with self._log.open("ab") as log:
            try:
                return subprocess.Popen(
                    [program, *arguments],
                    cwd=data,
                    env={"PGDATA": name, "PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC"},
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,  # Ctrl-C must not stop it before its clients
                    user=account.pw_uid if account else None,
                    group=account.pw_gid if account else None,
                    extra_groups=[] if account else None,
                )
            except PermissionError as error:
                raise Refusal(
                    "postgres_unavailable",
                    f"The account '{account.pw_name if account else os.geteuid()}' cannot run '{program}': "
                    f"{error.strerror}. Set {BIN_DIR_SETTING} to a directory that this account can read.",
                ) from None

    def _failure(self, verb: str) -> Refusal:
        lines = "\n".join(self._log.read_text(errors="replace").splitlines()[-5:])
        return Refusal(
            "database_unavailable", f"The embedded PostgreSQL could not {verb}. '{self._log}' ends:\n{lines}"
        )


def _unprivileged_account(data: Path) -> pwd.struct_passwd:
    """PostgreSQL refuses to run as root."""
    with suppress(FileNotFoundError, KeyError):
        if owner := data.stat().st_uid:
            return pwd.getpwuid(owner)
    for name in ("scalebank", "postgres", "nobody"):
        with suppress(KeyError):
            return pwd.getpwnam(name)
    raise Refusal(
        "database_unavailable",
        "PostgreSQL does not run as root. Run this as another user, or add an account named 'scalebank'.",
    )
