import json
import tomllib

import pytest

from tests.browse.driving import browsing, piloted
from tests.support.repo import skill_md, skills, write_files

MARKETPLACE = {
    "plugins": [
        {"name": "operations", "source": "./plugins/ops"},
        {"name": "papers", "source": "./", "skills": ["./skills/pdf", "./skills/sheets"]},
    ]
}
FILES = skills("pdf", "sheets") | {
    ".claude-plugin/marketplace.json": json.dumps(MARKETPLACE),
    "plugins/ops/skills/deploy/SKILL.md": skill_md("deploy", "Ship it.\n", "allowed-tools: Bash(git:*)\n"),
    "plugins/ops/skills/page/SKILL.md": skill_md("page", header="disable-model-invocation: true\n"),
}


@pytest.fixture
def shop(make_repo):
    repo = make_repo("shop", FILES)
    repo.git("config", "uploadpack.allowFilter", "true")
    return repo


async def subscribe(ui):
    await ui.press("ctrl+s")
    await ui.sees("y subscribe", "of 8,000")
    await ui.press("y")
    await ui.until(lambda: ui.screen.subscription)


@piloted
async def test_reading_and_ticking_install_nothing(home, shop):
    async with browsing(shop.url) as ui:
        await ui.sees("Ship it.", "Powers allowed-tools: Bash(git:*)", " 0 of 8,000")
        await ui.press("ctrl+s")
        await ui.sees("Tick a skill or a plugin first")
        await ui.press("space")
        assert ui.rows == [
            "▾ [-] shop 4 81",
            "▾ [-] operations 2 29",
            "[x] deploy powers 29",
            "[ ] page",
            "▾ [ ] papers 2 52",
            "[ ] pdf 23",
            "[ ] sheets 29",
        ]
        await ui.sees("29 of 8,000")
        await ui.press("ctrl+s")
        await ui.sees(
            "Subscribe to 1 skill of shop?", "accepts these powers deploy allowed-tools: Bash(git:*)"
        )
        await ui.press("escape")
        await ui.press("escape")
        await ui.sees("Leave without subscribing to these? deploy")
    assert home.installed() == []
    assert not home.config.exists()


@pytest.mark.parametrize(
    ("keys", "selection", "installed"),
    [
        (["home", "space"], {}, ["deploy", "page", "pdf", "sheets"]),
        (["up", "space"], {"plugins": ["operations"]}, ["deploy", "page"]),
        ([*"papers", "up", "space"], {"plugins": ["papers"]}, ["pdf", "sheets"]),
        (["up", "space", *"pdf", "tab"], {"include": ["deploy", "page", "pdf"]}, ["deploy", "page", "pdf"]),
        (["up", "space", "space", "end", "space"], {"include": ["sheets"]}, ["sheets"]),
    ],
)
@piloted
async def test_what_is_ticked_is_subscribed(home, shop, keys, selection, installed):
    async with browsing(shop.url) as ui:
        await ui.press(*keys)
        await subscribe(ui)
    assert tomllib.loads(home.config.read_text())["sources"]["shop"] == {"url": shop.url, **selection}
    assert home.states() == dict.fromkeys(installed, "current")


@piloted
async def test_one_of_two_skills_with_the_same_name(home, make_repo):
    files = {f"{team}/review/SKILL.md": skill_md("review", f"By {team}.\n") for team in ("a", "b")}
    async with browsing(make_repo("shop", files).url) as ui:
        await ui.press("end", "space")
        await subscribe(ui)
    assert "By b." in home.read("review")


@piloted
async def test_a_source_that_changes_after_the_last_look_is_not_installed(home, shop):
    async with browsing(shop.url) as ui:
        await ui.press("end", "space", "ctrl+s")
        await ui.sees("Without powers sheets")
        shop.commit({"skills/sheets/SKILL.md": skill_md("sheets", header="allowed-tools: Bash\n")})
        await ui.press("y")
        await ui.sees("has changed since it was shown")
        assert home.installed() == []
        await ui.press("escape")
        await ui.press("ctrl+s")
        await ui.sees("changed since you began to read it", "sheets allowed-tools: Bash")


@piloted
async def test_a_local_folder(home):
    write_files(home.path / "mine", FILES)
    async with browsing(home.path / "mine") as ui:
        await ui.sees("Ship it.", "Powers allowed-tools: Bash(git:*)")
        await ui.press("up", "space")
        await subscribe(ui)
    assert home.installed() == ["deploy", "page"]


@pytest.mark.parametrize(
    ("folders", "ticked"),
    [
        ({"ops": ""}, ["ops-plugin"]),
        ({"ops": ""}, ["ops-one", "ops-plugin"]),
        ({"ops": "plugins/ops/", "web": "plugins/web/"}, ["ops-plugin"]),
        ({"ops": "plugins/ops/", "web": "plugins/web/"}, ["ops-plugin", "web-one"]),
        ({"ops": "plugins/ops/", "web": "plugins/web/"}, ["ops-one", "ops-two", "ops-plugin"]),
    ],
)
@piloted
async def test_only_the_plugins_that_are_ticked_are_installed(home, make_repo, folders, ticked):
    entries = [{"name": name, "source": f"./{folder}"} for name, folder in folders.items()]
    files = {".claude-plugin/marketplace.json": json.dumps({"plugins": entries})}
    hooks = {"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}
    for name, folder in folders.items():
        files[f"{folder}hooks/hooks.json"] = json.dumps(hooks)
        files |= {folder + path: text for path, text in skills(f"{name}-one", f"{name}-two").items()}
    async with browsing(make_repo("shop", files).url) as ui:
        await ui.press("ctrl+p")
        await ui.sees("ops-plugin")
        for name in ticked:
            await ui.press(*name, "tab", "escape")
        await subscribe(ui)
    listed = home.json("list")
    assert {row["name"] for row in listed["skills"] + listed["parts"]} == set(ticked)
    assert [problem for problem in home.json("sync")["problems"] if problem["level"] != "note"] == []
