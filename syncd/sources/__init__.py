"""From a git repository or a local folder to the skills that it offers."""
