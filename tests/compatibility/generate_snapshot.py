"""Write tests/data/compatibility/interfaces from the release 5068d1c.

Run it from the repository's root, with the Python 3.11 in which that commit is installed:

    RELEASE/.venv/bin/python -m tests.compatibility.generate_snapshot
"""

import re
import sys

from scalebank.api.app import create_app
from scalebank.settings import Settings
from tests.compatibility import documented_names, interface_facts


def check_completeness(facts):
    """Assert that the release has every name in `documented_names`, so that a typo cannot unpin one."""
    python_facts = {
        re.sub(r"argument \d+ :: keyword ", "", fact).split(" :: ")[0] for fact in facts["python"]
    }
    expected = {*documented_names.CALLABLES, *documented_names.EXCEPTIONS}
    for separator, table in (
        (" > ", documented_names.CALLABLES),
        (".", documented_names.CLIENT_METHODS),
        (".", documented_names.ATTRIBUTES),
    ):
        expected |= {f"{owner}{separator}{name}" for owner, names in table.items() for name in names.split()}
    assert expected <= python_facts, expected - python_facts
    literals = (
        f"{documented_names.CODES} {documented_names.CLIENT_VARIABLES} {documented_names.PROMETHEUS_METRICS}"
    )
    missing = set(literals.split()) - {fact.rpartition(" > ")[2] for fact in facts["codes"]}
    assert not missing, missing


def generate_snapshot():
    assert sys.version_info[:2] == (3, 11), "Run this script with the release's interpreter."
    facts = interface_facts.describe_interfaces(create_app(Settings(), "postgresql://").openapi())
    check_completeness(facts)
    for interface, path in interface_facts.SNAPSHOT_PATHS.items():
        path.parent.mkdir(exist_ok=True)
        with interface_facts.open_snapshot(interface, "wt") as file:
            file.writelines(f"{fact}\n" for fact in sorted(facts[interface]))


if __name__ == "__main__":
    generate_snapshot()
