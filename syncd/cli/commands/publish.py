from collections.abc import Iterator
from typing import Any

import click
from msgspec.structs import asdict

from syncd.actions.publish import run as actions
from syncd.cli.command import Call, command
from syncd.cli.completion import skill_argument, source_names
from syncd.cli.output import Result, prose


@command("publish", "publish review -m 'Check for secrets too'", "publish my-skill --to acme", busy=True)
@skill_argument
@click.option(
    "--to", default="", metavar="SOURCE", shell_complete=source_names, help="The source for a new skill."
)
@click.option("-m", "--message", default="", help="The commit's message.")
@click.option("--branch", default="", metavar="NAME", help="The new branch, instead of syncd/SKILL-HASH.")
@click.option(
    "--add", multiple=True, metavar="PATH", help="Send this file of the skill, which would be left out."
)
@click.option("--dry-run", is_flag=True, help="Show what would be pushed, and push nothing.")
def publish(call: Call, **options: Any) -> Result:
    """Push a skill or an edit to a new branch of a source, and show where to open the pull request.

    The commit is made under your own git identity. Only a source with `push = true` gets it on the
    followed branch.
    Private and ignored files stay here, as do keys, links out of the skill, and new files that an edit does
    not name.
    """
    sent, problems = actions.publish(call.paths, **options)

    def text() -> Iterator[str]:
        if not sent.files and sent.left_out:
            yield from prose(f"Nothing to publish: every change to {sent.skill} was left out.")
            return
        if not sent.files:
            yield from prose(f"Nothing to publish: {sent.skill} has no edits that {sent.source} lacks.")
            return
        verb = "Would push"
        if sent.commit:
            verb = "Pushed" if sent.pushed else "Already pushed"
        yield from prose(f"{verb} {sent.skill} to the branch {sent.branch} of {sent.source}:")
        yield from (line for path in sent.files for line in prose(path, "  "))
        if sent.direct:
            return
        if sent.commit and sent.url:
            yield from prose(f"Open the pull request at {sent.url}")
        elif sent.commit:
            yield from prose(f"Open a pull request for that branch in {sent.repository}, or merge it there.")

    return Result(asdict(sent), text, problems, is_answer=True)
