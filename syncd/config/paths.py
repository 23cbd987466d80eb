"""Where syncd keeps things."""

import os

from msgspec import Struct
from platformdirs import PlatformDirs

_MACOS_SYSTEM_WIDE = "/Library/Application Support/syncd"


class Paths(Struct, frozen=True):
    home: str
    config: str
    managed_config: str
    data: str  # The ledger, and consent. They belong to the person, so they outlast a store.
    cache: str  # Git mirrors and scan results. May be deleted at any time.
    state: str  # History, and how fetches went. May be deleted at any time.
    logs: str

    @property
    def store_link(self) -> str:
        """The store as agents spell it. It may be a link, or lie under one."""
        return f"{self.home}/.agents/skills"

    @property
    def store(self) -> str:
        return os.path.realpath(self.store_link)

    @property
    def work(self) -> str:
        """Beside the store's real path: on its file system, and outside what agents scan."""
        return os.path.join(os.path.dirname(self.store), ".syncd")

    @property
    def ledger(self) -> str:
        """The home's. A project keeps its own in its work area."""
        return f"{self.data}/ledger.json"


def find_paths(config: str | None = None) -> Paths:
    """Find syncd's files from the environment. `config` is the file that `--config` names."""
    folders = PlatformDirs("syncd", multipath=True)
    system_wide = folders.site_config_dir.split(os.pathsep)
    if system_wide[-1] == _MACOS_SYSTEM_WIDE and not os.environ.get("XDG_CONFIG_DIRS"):
        system_wide = [_MACOS_SYSTEM_WIDE]  # Homebrew's Python puts a folder that users can write first.
    managed = [f"{folder}/config.toml" for folder in system_wide]
    state = folders.user_state_dir
    if state in (folders.user_config_dir, folders.user_data_dir):  # As on macOS.
        state = f"{state}/state"
    chosen = config or os.environ.get("SYNCD_CONFIG") or f"{folders.user_config_dir}/config.toml"
    return Paths(
        home=os.path.abspath(os.path.expanduser("~")),
        config=os.path.abspath(os.path.expanduser(chosen)),
        managed_config=next(filter(os.path.lexists, managed), managed[0]),
        data=folders.user_data_dir,
        cache=folders.user_cache_dir,
        state=state,
        logs=folders.user_log_dir,
    )
