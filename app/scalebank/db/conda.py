"""Solve and install conda packages with py-rattler.

`scalebank.db.programs` runs this module as a child process, with a JSON request on standard input. The
child has its own umask, and terminating it stops the downloads, which run in native threads.
"""

import asyncio
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

import rattler
from rattler.networking import RetryMiddleware

_REQUEST_TIMEOUT_SECONDS = 600


def _create_client() -> rattler.Client:
    """Create a client that sends no credentials. It honors HTTPS_PROXY, NO_PROXY and SSL_CERT_FILE."""
    return rattler.Client([RetryMiddleware(3)], timeout=_REQUEST_TIMEOUT_SECONDS)


async def solve_packages(
    channel: str, spec: str, platform: str, virtual_packages: Sequence[rattler.GenericVirtualPackage]
) -> dict[str, str]:
    """Return the SHA-256 of each package that `spec` needs, by its path in `channel`."""
    with TemporaryDirectory() as cache_directory:
        records = await rattler.solve(
            [channel],
            [spec],
            gateway=rattler.Gateway(Path(cache_directory), client=_create_client(), show_progress=True),
            platforms=[rattler.Subdir(platform), rattler.Subdir("noarch")],
            virtual_packages=virtual_packages,
        )
    packages = {}
    for record in records:
        if record.sha256 is None:
            raise ValueError(f"Channel '{channel}' has no SHA-256 for '{record.file_name}'.")
        packages[f"{record.subdir}/{record.file_name}"] = record.sha256.hex()
    return dict(sorted(packages.items()))


def _build_record(channel: str, path: str, sha256: str) -> rattler.RepoDataRecord:
    subdir, file_name = path.split("/")
    name, version, build = file_name.removesuffix(".conda").removesuffix(".tar.bz2").rsplit("-", 2)
    package = rattler.PackageRecord(
        name, version, rattler.BuildString(build), 0, subdir, sha256=bytes.fromhex(sha256)
    )
    base_url = rattler.Channel(channel).base_url
    return rattler.RepoDataRecord(package, file_name, f"{base_url}{path}", base_url)


async def install_packages(prefix: str, channel: str, spec: str, locks: dict[str, dict[str, str]]) -> None:
    """Install this platform's entry of `locks` in `prefix`. Solve `spec` if there is no such entry."""
    platform = str(rattler.Subdir.current())
    if (packages := locks.get(platform)) is None:
        virtual_packages = [package.into_generic() for package in rattler.VirtualPackage.detect()]
        packages = await solve_packages(channel, spec, platform, virtual_packages)
    records = [_build_record(channel, path, sha256) for path, sha256 in packages.items()]
    # Installed files are hard links into the package cache, so the cache must not be a shared one.
    with TemporaryDirectory(dir=prefix) as cache_directory:
        await rattler.install(
            records, prefix, Path(cache_directory), execute_link_scripts=False, client=_create_client()
        )


if __name__ == "__main__":
    try:
        asyncio.run(install_packages(**json.load(sys.stdin)))
    except KeyboardInterrupt:
        sys.exit(1)
    except Exception as error:  # py-rattler's exceptions have no common base class
        print(error)
        sys.exit(1)
