"""Locate PostgreSQL's programs, and install conda-forge's build on first use.

All data directories of one user share an installation. It holds its own absolute path, so it cannot be
built elsewhere and renamed: a marker file, written last, shows that it is complete.
"""

import fcntl
import hashlib
import json
import logging
import os
import platform
import re
import shutil
import stat
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from scalebank.errors import Refusal

CHANNEL = "conda-forge"
PACKAGE_SPEC = "postgresql 18.*"
LOCK_FILE = Path(__file__).with_name("postgres-lock.json")
BIN_DIR_SETTING = "SCALEBANK_POSTGRES_BIN_DIR"

log = logging.getLogger(__name__)


def find_program(name: str, bin_directory: Path | None = None) -> Path:
    """Return the absolute path of a PostgreSQL program.

    Args:
        name: The program's file name, such as `pg_dump`.
        bin_directory: The value of SCALEBANK_POSTGRES_BIN_DIR. None selects conda-forge's build.

    Raises:
        Refusal: The installation failed, or the directory has no such executable.
    """
    if bin_directory is None:
        bin_directory = ensure_installed(get_cache_directory(), CHANNEL, json.loads(LOCK_FILE.read_bytes()))
    program = bin_directory.resolve() / name
    if not shutil.which(program):
        raise Refusal(
            "postgres_unavailable",
            f"'{bin_directory}' has no executable '{name}'. "
            f"Set {BIN_DIR_SETTING} to a directory of PostgreSQL's programs.",
        )
    return program


def read_major_version(program: Path) -> int:
    """Return the major version that `program --version` prints."""
    try:
        output = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    except OSError as error:
        reason = str(error)
    else:
        if match := re.search(r"\(PostgreSQL\) (\d+)", output.stdout):
            return int(match[1])
        reason = output.stderr.strip()
    raise Refusal(
        "postgres_unavailable",
        f"'{program} --version' printed no PostgreSQL version. {reason}\n"
        f"Set {BIN_DIR_SETTING} to a directory of PostgreSQL's programs that run on this machine.",
    )


def get_cache_directory() -> Path:
    """Return the directory that holds this user's installations."""
    if os.geteuid() == 0:
        # The server's unprivileged account cannot enter root's home, and any user can write in /var/tmp.
        return Path("/var/cache/scalebank")
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().absolute() / "scalebank"


def ensure_installed(cache_directory: Path, channel: str, locks: dict[str, dict[str, str]]) -> Path:
    """Install PostgreSQL under `cache_directory` unless it is there, and return its `bin` directory.

    Args:
        cache_directory: Created if it is missing. Only the current user may have write access.
        channel: The conda channel's name.
        locks: For each conda platform, the SHA-256 of each package by its path in `channel`.

    Raises:
        Refusal: The download failed, or `cache_directory` is unusable.
    """
    request: dict[str, object] = {"channel": channel, "spec": PACKAGE_SPEC, "locks": locks}
    # Machines of different architectures can share a home directory.
    identity = json.dumps([sys.platform, platform.machine(), request], sort_keys=True)
    prefix = cache_directory / f"postgres-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
    marker = prefix / "installed"
    try:
        _prepare_cache_directory(cache_directory)
        if not marker.exists():
            with open(cache_directory / "install.lock", "w", opener=_open_private) as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not marker.exists():
                    _run_installer(prefix, request, lock.fileno())
                    os.sync()  # a power failure must not leave the marker beside truncated files
                    marker.touch(mode=0o600)
    except OSError as error:
        raise _build_install_error(cache_directory, str(error)) from None
    return prefix / "bin"


def _open_private(path: str, flags: int) -> int:
    """Any user who can read a lock file can hold its lock."""
    return os.open(path, flags, 0o600)


def _prepare_cache_directory(directory: Path) -> None:
    with suppress(FileExistsError):
        directory.mkdir(mode=0o700, parents=True)
        directory.chmod(0o755)  # whatever the umask; an existing directory keeps its mode
    status = directory.stat()
    if status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise _build_install_error(
            directory, "Another user owns that directory or can write in it, and could replace the programs"
        )


def _run_installer(prefix: Path, request: dict[str, object], lock_descriptor: int) -> None:
    log.warning("Downloading PostgreSQL from %s to %s. This happens once.", request["channel"], prefix)
    if prefix.exists():
        shutil.rmtree(prefix)
    prefix.mkdir(mode=0o700)
    result = subprocess.run(
        [sys.executable, "-P", "-m", "scalebank.db.conda"],
        input=json.dumps({"prefix": str(prefix), **request}),
        stdout=subprocess.PIPE,
        text=True,
        umask=0o022,
        pass_fds=[lock_descriptor],  # if this process is killed, the child holds the lock until it exits
        check=False,
    )
    if result.returncode:
        shutil.rmtree(prefix)
        reason = result.stdout.strip() or f"The installer exited with status {result.returncode}"
        raise _build_install_error(prefix.parent, reason)
    for path in prefix.rglob("*"):  # the packages' files are writable by the group
        if not path.is_symlink():
            path.chmod(path.stat().st_mode & 0o755)
    prefix.chmod(0o755)


def _build_install_error(cache_directory: Path, reason: str) -> Refusal:
    return Refusal(
        "postgres_unavailable",
        f"PostgreSQL could not be installed in '{cache_directory}'. {reason.rstrip('.')}.\n"
        "Try again (HTTPS_PROXY and SSL_CERT_FILE apply to the download), or install PostgreSQL yourself and "
        f"set {BIN_DIR_SETTING} to the directory of its programs.",
    )
