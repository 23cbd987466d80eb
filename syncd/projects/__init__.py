"""A git repository's own skills: syncd.toml, syncd.lock, and the folders that they fill."""
