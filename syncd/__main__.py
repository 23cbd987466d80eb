import gc
import os
import signal
import sys
from contextlib import suppress


def main() -> None:
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # Until a command starts, there is nothing to clean up.
    if sys.getfilesystemencoding() != "utf-8":  # Git's names are UTF-8, whatever the locale says.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # A command lives for a tenth of a second, and collecting and tearing down would be a good part of it.
    gc.disable()
    if sys.argv[1:] == ["daemon"]:
        from syncd.cli.serving import serve_without_options

        status = serve_without_options()
    else:
        from syncd.cli.main import run

        status = run(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):
            stream.flush()
    os._exit(status)


if __name__ == "__main__":
    main()
