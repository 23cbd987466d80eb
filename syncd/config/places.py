"""Where syncd keeps things."""

import os

from msgspec import Struct
from platformdirs import PlatformDirs


class Places(Struct, frozen=True):
    home: str
    config: str
    managed_config: str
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


def find_places(config: str | None = None) -> Places:
    folders = PlatformDirs("syncd", multipath=True)
    managed = [f"{folder}/config.toml" for folder in folders.site_config_dir.split(os.pathsep)]
    chosen = config or os.environ.get("SYNCD_CONFIG") or f"{folders.user_config_dir}/config.toml"
    return Places(
        home=os.path.abspath(os.path.expanduser("~")),
        config=os.path.abspath(os.path.expanduser(chosen)),
        managed_config=next(filter(os.path.lexists, managed), managed[0]),
        cache=folders.user_cache_dir,
        state=folders.user_state_dir,
        logs=folders.user_log_dir,
    )
