"""From a TOML file to a checked table, with errors that name the file, the key or line, and the remedy."""

import re
from typing import Any, TypeVar

import msgspec

from syncd.config.model import SourceTable
from syncd.util.files import read_bytes
from syncd.util.problems import UsageError, did_you_mean
from syncd.util.text import redact

T = TypeVar("T", bound=msgspec.Struct)

LARGEST_FILE = 1_000_000
_UNSEEN = "\r(?!\n)|[\xa0\u2000-\u200b\u202f\u3000\ufeff]"
_TYPE_WORDS = {"str": "text in quotes", "bool": "true or false", "array": 'a list such as ["a", "b"]'}
_TYPE_WORDS |= {"object": "a table", "int": "a number", "float": "a number"}


def config_error(path: str, cause: str, remedy: str) -> UsageError:
    return UsageError("config", f"{path}: {redact(cause)}.", remedy)


def read_text(path: str) -> str:
    """The file's text, with any BOM; empty if there is no such file."""
    try:
        data = read_bytes(path, LARGEST_FILE + 1)
        if len(data) > LARGEST_FILE:
            raise config_error(path, "larger than 1 MB", "Check that this is the file you meant.")
        return data.decode()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise config_error(path, str(error.strerror), "Make it a file that you can read.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise config_error(path, f"line {line} is not UTF-8", "Save the file as UTF-8.") from None


def read_table(path: str) -> dict[str, Any]:
    return parse_toml(read_text(path), path)


def parse_toml(text: str, path: str) -> dict[str, Any]:
    if not text:
        return {}
    import tomllib  # The first `subscribe` starts its fetch without it.

    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        where = str(error).replace("at end of document", f"at line {text.count(chr(10)) + 1}, the last")
        remedy = 'Correct that line. Text goes in straight quotes, as in key = "value".'
        if unseen := re.search(_UNSEEN, text.removeprefix("\ufeff")):
            line = text.count("\n", 0, unseen.start()) + 1
            character = f"the invisible character U+{ord(unseen[0]):04X}"
            what = "a bare CR for its end" if unseen[0] == "\r" else character
            remedy = f"Line {line} has {what}: retype it. {remedy}"
        raise config_error(path, f"not valid TOML: {where}", remedy) from None


def checked_table(table: dict[str, Any], kind: type[T], path: str, prefix: str = "") -> T:
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        cause, _, location = str(error).partition(" - at `$.")
    key = location.rstrip("`")
    if key.startswith("sources[") and kind is not SourceTable:  # msgspec does not say which one.
        for name, source in table["sources"].items():
            if not isinstance(source, dict):
                remedy = f'Write [sources.{name}], and url = "..." below it.'
                raise config_error(path, f"`sources.{name}` is not a table", remedy)
            checked_table(source, SourceTable, path, f"sources.{name}.")
    if unknown := re.fullmatch(r"(?s)Object contains unknown field `(.*)`", cause):
        owner = type(getattr(kind(), key)) if key else kind
        known = owner.__struct_encode_fields__
        remedy = did_you_mean(unknown[1], known, f"The keys here are: {', '.join(known)}.")
        raise config_error(path, f"unknown key `{prefix}{key}{'.' if key else ''}{unknown[1]}`", remedy)
    expected = re.findall(r"\w+", cause.partition(", got")[0])
    wanted = " or ".join(dict.fromkeys(_TYPE_WORDS[word] for word in expected if word in _TYPE_WORDS))
    raise config_error(path, f"`{prefix}{key}` has the wrong kind of value", f"Make it {wanted or cause}.")
