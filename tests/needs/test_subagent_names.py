"""Skills, commands and subagents that name a subagent."""

from syncd.content.needs import Reason
from tests.support.home import write
from tests.support.parts import subagent
from tests.support.repo import skill_md

FILES = {
    ".claude-plugin/plugin.json": '{"name": "kit"}',
    "skills/a/SKILL.md": skill_md("a", "Start kit:worker.\n"),
    "skills/b/SKILL.md": skill_md("b", "Start kit:judge.\n"),
    "commands/c.md": "Start kit:helper, not other:helper.\n",
    "agents/worker.md": subagent("hard-worker") + "Ask kit:judge.\n",
    "agents/last.md": subagent("judge", "tools: Read\n"),
    "agents/helper.md": subagent("helper"),
    "agents/idle.md": subagent("idle"),
}


def test_each_calls_it_by_its_installed_name(home, make_repo):
    repo, folder = make_repo("r", FILES), home.path / ".claude/agents"
    home.configure(repo.table(more='with = ["commands"]\nrename = { judge = "referee" }'))
    home.run("sync")
    assert sorted(file.stem for file in folder.iterdir()) == ["hard-worker", "helper", "referee"]
    assert home.read("a").endswith("Start hard-worker.\n") and home.read("b").endswith("Start referee.\n")
    assert home.read("c").endswith("Start helper, not other:helper.\n")
    worker = folder / "hard-worker.md"
    assert worker.read_text().endswith("Ask referee.\n")

    write(worker, worker.read_text().replace("One.", "Mine."))
    repo.commit({"agents/worker.md": FILES["agents/worker.md"].replace("Ask", "Then ask")})
    repo.commit({"agents/helper.md": subagent("aide")})
    home.run("sync")
    assert "Mine." in worker.read_text() and worker.read_text().endswith("Then ask referee.\n")
    assert "Start aide," in home.read("c") and (folder / "aide.md").exists()


def test_one_that_is_refused_or_switched_off_is_lacking(home, make_repo):
    def lacks():
        rows = home.json("list")["skills"]
        return {row["name"]: (lack["path"], lack["reason"]) for row in rows for lack in row["lacks"]}

    home.add_agents(".codex")
    home.run("subscribe", make_repo("r", FILES).url)
    assert lacks() == {"b": ("agents/last.md", Reason.REFUSED)}
    home.run("disable", "b", "--agent", "codex")
    assert lacks() == {}
    assert "needs hard-worker" in home.run("disable", "hard-worker").text
    home.run("disable", "judge", "--agent", "claude-code")
    assert lacks() == {"a": ("agents/worker.md", Reason.DISABLED), "b": ("agents/last.md", Reason.DISABLED)}
    assert "a lacks agents/worker.md" in home.run("why", "a").text


def test_a_sibling_skill_is_called_by_its_installed_name(home, make_repo):
    body = "Use kit:b, `/kit:b` and kit:c, not kit:d, other:b or x/kit:b.\n"
    repo = make_repo(
        "r", FILES | {"skills/a/SKILL.md": skill_md("a", body), "skills/c/SKILL.md": skill_md("c")}
    )
    home.configure(repo.table(more='rename = { b = "bee" }\nexclude = ["c"]'))
    assert "a refers to skills that are not installed: c." in home.run("sync").text
    assert home.read("a").endswith("Use bee, `/bee` and c, not kit:d, other:b or x/kit:b.\n")
    write(home.store / "a/SKILL.md", home.read("a").replace("Use", "Always use"))
    sent = repo.git("show", home.json("publish", "a")["branch"] + ":skills/a/SKILL.md")
    assert sent.endswith(body.replace("Use", "Always use").strip())


def test_a_broken_subagent_or_command_is_not_said_to_have_a_skill_md(home, make_repo):
    repo = make_repo("r", FILES | {"agents/idle.md": "\n", "commands/c.md": "\n"})
    home.configure(repo.table(more='with = ["subagents", "commands"]'))
    text = home.run("sync", status=None).text
    assert "its file is empty" in text and "SKILL.md" not in text


def test_a_manifest_with_a_byte_order_mark_gives_the_prefix(home, make_repo):
    repo = make_repo("r", FILES | {".claude-plugin/plugin.json": '\ufeff{"name": "kit"}'})
    home.run("subscribe", repo.url)
    assert home.read("a").endswith("Start hard-worker.\n")
