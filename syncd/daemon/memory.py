"""Keeping small a process that mostly sleeps. The calls into the C library are glibc's alone."""

import ctypes
import gc

_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None)
_is_glibc = hasattr(_libc, "gnu_get_libc_version")


def start_collecting() -> None:
    """Turn the garbage collector on. Call once everything is imported, and before any thread starts."""
    gc.collect()
    gc.freeze()
    gc.enable()  # Commands run without it.
    if _is_glibc:
        _libc.mallopt(_M_ARENA_MAX, 1)  # Else each thread keeps a heap, and nothing shrinks those.


def give_back() -> None:
    """Return to the system what passes and fetches have freed."""
    gc.collect()
    if _is_glibc:
        _libc.malloc_trim(0)
