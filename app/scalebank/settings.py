"""What the operator sets, through environment variables named SCALEBANK_*."""

import os
import secrets
from pathlib import Path
from typing import Annotated, Literal

from filelock import FileLock
from pydantic import AfterValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from scalebank.errors import Refusal


def _default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share") / "scalebank"


def _get_default_request_memory_mib() -> int:
    """A quarter of the machine's memory, and at least 2 GiB."""
    return max(2048, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4 >> 20)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SCALEBANK_", env_ignore_empty=True, frozen=True, str_strip_whitespace=True
    )

    database_url: SecretStr | None = None
    data_dir: Annotated[Path, AfterValidator(Path.expanduser)] = Field(default_factory=_default_data_dir)
    postgres_bin_dir: Annotated[Path, AfterValidator(Path.expanduser)] | None = None
    admin_token: SecretStr | None = None
    monitoring_token: SecretStr | None = None
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    public_url: str | None = Field(default=None, pattern=r"^https?://\S+$")
    api_processes: int = Field(default=1, ge=1, le=64)
    workers: int = Field(
        default_factory=lambda: min(4, max(1, (os.process_cpu_count() or 1) // 2)), ge=0, le=64
    )
    request_memory_mib: int = Field(default_factory=_get_default_request_memory_mib, ge=512, le=1 << 30)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    allow_private_webhooks: bool = False

    @property
    def admin_token_file(self) -> Path:
        return self.data_dir / "admin-token"

    @property
    def address(self) -> str:
        """Where a person finds the server."""
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        own = f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
        return (self.public_url or own).rstrip("/")


def load(**options: object) -> Settings:
    """The environment's settings, under those of a command's options that were given."""
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return Settings.model_validate(given)
    except ValidationError as error:
        faults = [f"SCALEBANK_{str(fault['loc'][0]).upper()}: {fault['msg']}." for fault in error.errors()]
        raise Refusal("invalid_setting", " ".join(faults)) from None


def stored_admin_token(settings: Settings) -> SecretStr:
    """The token in the data folder, which the first start generates."""
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = settings.admin_token_file
    with FileLock(settings.data_dir / "admin-token.lock"):
        path.touch(mode=0o600)
        if not path.read_text().strip():
            path.write_text(f"{secrets.token_urlsafe(32)}\n")
        return SecretStr(path.read_text().strip())
