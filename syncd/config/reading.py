"""From a TOML file to a checked table, with errors that name the file, the key or line, and the remedy."""

import re
from collections.abc import Collection
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from syncd.config.model import SourceTable
from syncd.util.files import read_bytes
from syncd.util.problems import UsageError, did_you_mean
from syncd.util.text import redact

T = TypeVar("T", bound=msgspec.Struct)

LARGEST_FILE = 1_000_000
_UNSEEN = "\r(?!\n)|[\xa0\u2000-\u200b\u202f\u3000\ufeff]"
_CONFLICT_MARKER = r"(?m)^([<|=>])\1{6,}(?!\S)"
# For each type of a key: what TOML gives for it, and what people call that.
_KINDS: dict[type[inspect.Type], tuple[type, str]] = {
    inspect.StrType: (str, "text in quotes"),
    inspect.BoolType: (bool, "true or false"),
    inspect.IntType: (int, "a number"),
    inspect.FloatType: (float, "a number"),
    inspect.VarTupleType: (list, 'a list such as ["a", "b"]'),
    inspect.DictType: (dict, "a table"),
    inspect.StructType: (dict, "a table"),
}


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
        if marker := re.search(_CONFLICT_MARKER, text.removeprefix("\ufeff")):
            line = marker.string.count("\n", 0, marker.start()) + 1
            remedy = "Keep the lines that you want from each side, and delete git's markers."
            raise config_error(path, f"line {line} marks a merge conflict", remedy) from None
        where = str(error).replace("at end of document", f"at line {text.count(chr(10)) + 1}, the last")
        remedy = 'Correct that line. Text goes in straight quotes, as in key = "value".'
        if unseen := re.search(_UNSEEN, text.removeprefix("\ufeff")):
            line = text.count("\n", 0, unseen.start()) + 1
            character = f"the invisible character U+{ord(unseen[0]):04X}"
            what = "a bare CR for its end" if unseen[0] == "\r" else character
            remedy = f"Line {line} has {what}: retype it. {remedy}"
        raise config_error(path, f"not valid TOML: {where}", remedy) from None


def checked_table(table: dict[str, Any], kind: type[T], path: str, refused: Collection[str] = ()) -> T:
    """Convert a file's content, or raise an error that names the first key that does not fit.

    `refused` are the keys of `kind` that the caller will not accept, and that no remedy may suggest.
    """
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        top = set(kind.__struct_encode_fields__).difference(refused)
        _check(table, inspect.type_info(kind), "", path, top)  # msgspec's own words do not name the source.
        raise config_error(path, str(error), "Correct that value.") from None


def _check(value: Any, wanted: inspect.Type, key: str, path: str, top: set[str]) -> None:
    """Raise if the value at a dotted key, or anything in it, is unknown or of the wrong kind.

    `top` are the keys that may stand at the top of the file.
    """
    options = wanted.types if isinstance(wanted, inspect.UnionType) else (wanted,)
    options = tuple(option for option in options if not isinstance(option, inspect.NoneType))
    match next((option for option in options if type(value) is _KINDS[type(option)][0]), None):
        case inspect.VarTupleType(item_type=item_type):
            for index, item in enumerate(value):
                _check(item, item_type, f"{key}[{index}]", path, top)
        case inspect.DictType(value_type=value_type):
            for name, item in value.items():
                _check(item, value_type, f"{key}.{name}", path, top)
        case inspect.StructType(fields=fields):
            known = {field.encode_name: field.type for field in fields}
            for name, item in value.items():
                inner = f"{key}.{name}" if key else name
                if name not in known:
                    remedy = did_you_mean(name, known, f"The keys here are: {', '.join(known)}.")
                    if name in top:  # As when it is added at the file's end.
                        remedy = f"If it is for the whole file, move it above the first [table]. {remedy}"
                    raise config_error(path, f"unknown key `{inner}`", remedy)
                _check(item, known[name], inner, path, top)
        case None if isinstance(wanted, inspect.StructType) and wanted.cls is SourceTable:
            raise config_error(path, f"`{key}` is not a table", f'Write [{key}], and url = "..." below it.')
        case None:
            words = " or ".join(dict.fromkeys(_KINDS[type(option)][1] for option in options))
            raise config_error(path, f"`{key}` has the wrong kind of value", f"Make it {words}.")
