"""Functions that import what a command needs next, for the runner to call while git fetches.

Imports are half of a small sync. Those surest to be needed come first, as the rest are left out once git
has ended. They are plain statements, so that the import contract and the type checker see them.
"""

# ruff: noqa: F401


def _the_pass() -> None:
    import syncd.actions.syncing
    import syncd.cli.changes
    from syncd.agents.table import rows
    from syncd.sources.catalog import maker

    maker()
    rows()


def _reading_skills() -> None:
    import ctypes

    import syncd.kinds.skill.examine
    import syncd.kinds.skill.handler
    import syncd.kinds.skill.needs.meeting


def _a_new_source() -> None:
    import syncd.config.layout
    import syncd.diagnostics.budget


def _an_update() -> None:
    import syncd.content.covering
    import syncd.store.patches


def _needs() -> None:
    import syncd.kinds.subagent.handler
    import syncd.reconcile.apply.files
    import syncd.reconcile.plan_files
    import syncd.store.anchoring


FOR_SYNC = (_the_pass, _reading_skills, _an_update, _needs)
FOR_SUBSCRIBE = (_the_pass, _reading_skills, _a_new_source, _needs)
