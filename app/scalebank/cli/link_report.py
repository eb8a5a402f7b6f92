"""`scalebank link --report`."""

import hashlib
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from scalebank import irt
from scalebank.cli import inputs
from scalebank.contract.calibration import Calibration
from scalebank.contract.link import Link
lazy from scalebank.report.document import Dossier, Side, render


class Inputs(inputs.Inputs):
    """Keeps what was read for the report, since a pipe cannot be read again."""

    def __init__(self, out: Path | None, report: Path | None) -> None:
        super().__init__(out, report)
        self._report = report
        self._checksums: dict[str, str] = {}
        self._calibrations: dict[Path, Calibration] = {}

    def read(self, path: Path) -> bytes:
        data = super().read(path)
        if self._report:
            self._checksums[str(path)] = hashlib.sha256(data).hexdigest()
            with suppress(ValidationError):  # only our own JSON says how its parameters were estimated
                self._calibrations[path] = Calibration.model_validate_json(data)
        return data

    def write_report(self, link: Link, *ends: tuple[Path, irt.Parameters]) -> None:
        """If one was asked for. `ends` are the source and the target."""
        if self._report is None:
            return
        source, target = (Side(scale=read.scale, calibration=self._facts(path, read)) for path, read in ends)
        command = shlex.join(["scalebank", *sys.argv[1:]])
        dossier = Dossier(link=link, source=source, target=target, checksums=self._checksums, command=command)
        inputs.write(self._report, render(dossier).encode(errors="replace"))

    def _facts(self, path: Path, parameters: irt.Parameters) -> Calibration:
        used = Calibration.of(parameters)
        saved = self._calibrations.get(path, used)
        return saved.model_copy(
            update={"scale": used.scale, "error_note": used.error_note, "items": used.items}
        )
