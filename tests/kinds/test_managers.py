"""What an agent already has through its own plugin manager."""

import json

from tests.support.repo import skill_md, write_files


def test_copilot_gets_no_second_copy_of_a_plugin_that_it_loads_in_place(home, tmp_path):
    market = tmp_path / "market"
    entries = [{"name": name, "source": f"./{name}"} for name in ("on", "off")]
    write_files(market, {f"{name}/skills/{name}/SKILL.md": skill_md(name) for name in ("on", "off")})
    write_files(market, {".claude-plugin/marketplace.json": json.dumps({"name": "m", "plugins": entries})})
    known = {"m": {"source": {"source": "directory", "path": str(market)}}}
    settings = {"extraKnownMarketplaces": known, "enabledPlugins": {"on@m": True}}
    write_files(home.path, {".copilot/settings.json": json.dumps(settings)})
    home.run("subscribe", market)
    served = {row["name"]: "github-copilot" in row["agents"] for row in home.json("list")["skills"]}
    assert served == {"on": False, "off": True}
