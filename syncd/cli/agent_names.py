"""What agents are called in sentences, and above the columns of `list` and `browse`."""

from collections.abc import Mapping, Sequence

from syncd.agents.table import rows
from syncd.util.text import one_line


def agent_name(agent: str) -> str:
    return rows()[agent].name if agent in rows() else agent


def agent_alias(agent: str) -> str:
    aliases = rows()[agent].aliases.split() if agent in rows() else []
    return aliases[0] if aliases else agent


def agent_headings(agents: Sequence[str], room_by_letters: Mapping[int, int]) -> dict[str, str]:
    """Shorten each agent's id to the first number of letters at which the row of them fits its room.

    Empty if there are too many agents for columns.
    """
    for letters, room in room_by_letters.items():
        headings = _shortened(agents, letters)
        if len(" ".join(headings.values())) <= room:
            return headings
    return {}


def _shortened(agents: Sequence[str], letters: int) -> dict[str, str]:
    """Cut the ids short. Where two would be the same, a later letter or a number tells them apart."""
    labels: dict[str, str] = {}
    for number, agent in enumerate(agents, 1):
        word = one_line(agent if len(agent) <= letters else agent_alias(agent))
        stem = word[: letters - 1]
        options = [stem + letter for letter in word[letters - 1 :] if letter.isalnum()] or [word]
        labels[agent] = next((label for label in options if label not in labels.values()), str(number))
    return labels
