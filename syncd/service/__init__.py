"""Running the daemon under systemd or launchd."""
