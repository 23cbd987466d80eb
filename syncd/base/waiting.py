"""Modules to import while git fetches, instead of after it. Imports are half of a small sync."""

from importlib import import_module

_wanted: list[str] = []


def will_need(*modules: str) -> None:
    _wanted.extend(modules)


def use_the_time() -> None:
    modules, _wanted[:] = list(_wanted), []
    for module in modules:
        import_module(module)
