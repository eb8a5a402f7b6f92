"""The handler of each kind of job."""

from collections.abc import Callable, Mapping

from scalebank.services import (
    bootstraps,
    calibrations,
    findings,
    jobs,
    links,
    networks,
    waves,
    webhook_delivery,
)

HANDLERS: Mapping[str, Callable[[jobs.Work], None]] = {
    "audit": findings.run,
    "bootstrap": bootstraps.run,
    "calibration": calibrations.run,
    "link": links.run,
    "network": networks.run,
    "wave": waves.run,
    "webhook": webhook_delivery.deliver_event,
}
