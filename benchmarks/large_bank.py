"""A simulated bank of 5,000 items and 60 forms, built over REST as a platform would build it.

    SCALEBANK_URL=... SCALEBANK_TOKEN=... python -m benchmarks.large_bank [KEY]

By default, each form after the first takes 100 anchors from one earlier form. The last is left for
review, with one anchor in twenty drifted.
"""

import os
import sys

import httpx
import numpy as np

from tests.programme import Bank, drifted, pool, responses

PERSONS = 1000
_AREAS = ("number", "algebra", "geometry", "data", "measurement")


def build(api, key="large", *, items=5000, forms=60, shared=100):
    """Returns the bank, and the key of the link that awaits review."""
    title = f"{items:,} items on {forms} forms (simulated)"
    api.post("/v1/banks", json={"key": key, "title": title}).raise_for_status()
    bank, everything = Bank(api, key), pool(items, prefix="item-")
    bank.post("/items", items=[{"item": i.item, "content": _AREAS[n % 5]} for n, i in enumerate(everything)])
    cuts = np.linspace(shared, items, forms + 1).round().astype(int)
    given = [everything[: cuts[1]]]
    bank.calibrate("form-01", responses(given[0], 1, persons=PERSONS))
    bank.post("/metrics", key="math", base="form-01")
    for number in range(2, forms + 1):
        name, anchors = f"form-{number:02}", given[number // 2 - 1][-shared:]
        given.append(anchors + everything[cuts[number - 1] : cuts[number]])
        shifts = {item.item: 0.7 * (-1) ** n for n, item in enumerate(anchors[::20]) if number == forms}
        content = responses(drifted(given[-1], **shifts), number, mean=number / 150, persons=PERSONS)
        bank.finish(bank.form("/waves", content, key=name, metric="math"))
        if number < forms:
            if flagged := bank.get(f"/links/{name}")["flagged"]:
                bank.decide(name, flagged, "keep", "No cause was found.")
            bank.approve(name, override=True, reason="Simulated.")
    return bank, name


if __name__ == "__main__":
    headers = {"Authorization": f"Bearer {os.environ['SCALEBANK_TOKEN']}"}
    with httpx.Client(base_url=os.environ["SCALEBANK_URL"], headers=headers, timeout=600) as client:
        built, waiting = build(client, *sys.argv[1:])
    print(f"Bank '{built.key}' is built, and its link '{waiting}' awaits review.")
