"""Write the lock of the embedded PostgreSQL's packages for the given conda platforms.

.venv/bin/python scripts/lock_postgres.py linux-64 linux-aarch64
"""

import asyncio
import json
import sys

from rattler import BuildString, GenericVirtualPackage, PackageName, Version

from scalebank.db.conda import solve_packages
from scalebank.db.programs import CHANNEL, LOCK_FILE, PACKAGE_SPEC

# The oldest systems that the locked packages must run on.
MIN_SYSTEM_VERSIONS = {"__unix": "0", "__linux": "4.18", "__glibc": "2.28", "__osx": "13"}


def write_lock(platforms):
    virtual_packages = [
        GenericVirtualPackage(PackageName(name), Version(version), BuildString("0"))
        for name, version in MIN_SYSTEM_VERSIONS.items()
    ]
    locks = {
        platform: asyncio.run(solve_packages(CHANNEL, PACKAGE_SPEC, platform, virtual_packages))
        for platform in sorted(platforms)
    }
    LOCK_FILE.write_text(json.dumps(locks, indent=2) + "\n")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    write_lock(sys.argv[1:])
