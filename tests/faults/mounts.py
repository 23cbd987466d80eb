"""Real mounts for a test, in a mount namespace that ends with it."""

import ctypes
import functools
import os
import subprocess
import traceback
from pathlib import Path

import pytest

_NEW_MOUNTS, _NEW_USERS = 0x00020000, 0x10000000
_FAILED, _SKIPPED = 1, 2


def with_own_mounts(test):
    """Run the test in a child that may mount things, or skip it where none may."""

    @functools.wraps(test)
    def in_a_child(*arguments, **named):
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            status = _FAILED
            try:
                _unshare()
                test(*arguments, **named)
                status = 0
            except pytest.skip.Exception as reason:
                status = _SKIPPED
                os.write(writer, str(reason).encode())
            except BaseException:
                os.write(writer, traceback.format_exc().encode())
            finally:
                os._exit(status)
        os.close(writer)
        with open(reader) as pipe:
            said = pipe.read()
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status == _SKIPPED:
            pytest.skip(said)
        if status:
            pytest.fail(said, pytrace=False)

    return in_a_child


def mount(*arguments):
    done = subprocess.run(["mount", "--no-mtab", *map(str, arguments)], capture_output=True, text=True)
    if done.returncode:
        pytest.skip(f"cannot mount here: {done.stderr.strip()}")


def tmpfs(folder, size="8m"):
    folder.mkdir(parents=True, exist_ok=True)
    mount("-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder)


def bind(folder):
    """Make a folder a mount of its own, on the same device."""
    folder.mkdir(parents=True, exist_ok=True)
    mount("--bind", folder, folder)


def unmount(folder):
    subprocess.run(["umount", "--no-mtab", folder], check=True)


def set_access(folder, access):
    mount("-o", f"remount,bind,{access}", folder)


def _unshare():
    libc, user, group = ctypes.CDLL(None, use_errno=True), os.geteuid(), os.getegid()
    if not hasattr(libc, "unshare"):
        pytest.skip("mount namespaces need Linux")
    try:
        if libc.unshare(_NEW_MOUNTS | (_NEW_USERS if user else 0)):
            raise OSError(os.strerror(ctypes.get_errno()))
        if user:
            for name, text in (
                ("setgroups", "deny"),
                ("uid_map", f"0 {user} 1"),
                ("gid_map", f"0 {group} 1"),
            ):
                Path("/proc/self", name).write_text(text)
    except OSError as error:
        pytest.skip(f"cannot make a mount namespace here: {error}")
    mount("--make-rprivate", "/")
