from syncd.agents.detect import AgentChoices, find_agents
from syncd.agents.table import AgentRow, rows
from tests.docs.pages import table


def code(words):
    return ", ".join(f"`{word}`" for word in words.split())


def documented(agent):
    row = agent.row
    variable = row.moved_by.partition("=")[0]
    return [
        code(row.id),
        row.name,
        code(row.home),
        code(row.skills),
        agent.mode,
        code(variable),
        row.evidence,
    ]


def test_the_table_of_agents_is_true(home):
    agents = find_agents(str(home.path), str(home.store), AgentChoices())
    listed = [f"| {' | '.join(cells)} |" for cells in table("agents.md", "Known agents")]
    assert listed == [f"| {' | '.join(documented(agent))} |" for agent in agents]


def test_every_checked_row_names_its_source():
    named = {word.strip("`,") for cells in table("agents.md", "Evidence") for word in cells[0].split()}
    assert named == {row.id for row in rows().values() if row.evidence in ("documented", "reported")}


def test_every_column_is_explained():
    columns = [cells[0].strip("`") for cells in table("agents.md", "Adding an agent")]
    assert columns == list(AgentRow.__struct_fields__)
