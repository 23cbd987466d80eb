"""Skills that belong to one git repository: syncd.toml and syncd.lock."""
