import pytest

from syncd.config.load import load_config
from syncd.config.paths import find_paths
from syncd.util.problems import UsageError
from tests.support.home import write

SOURCE = '[sources.a]\nurl = "o/a"\n'


@pytest.fixture
def load(home):
    def load(own, managed=""):
        home.configure(own)
        write(home.managed_config, managed)
        return load_config(find_paths())

    return load


def test_no_file_is_needed():
    config = load_config(find_paths())
    assert (config.is_blank, config.sources, config.adopt, config.notify) == (True, {}, False, True)


def test_no_sources_is_not_the_same_as_blank(load):
    assert (load("# Nothing\n").is_blank, load("[sources]\n").is_blank) == (True, False)


def test_bom_and_crlf_change_nothing(load):
    assert load("\ufeff" + SOURCE.replace("\n", "\r\n")) == load(SOURCE)


def test_which_config_is_read(home, monkeypatch):
    assert (find_paths().config, find_paths().managed_config) == (
        str(home.config),
        str(home.managed_config),
    )
    monkeypatch.setenv("SYNCD_CONFIG", "~/other.toml")
    assert find_paths().config == f"{home.path}/other.toml"
    assert find_paths("~/flag.toml").config == f"{home.path}/flag.toml"


@pytest.mark.parametrize(("folder", "path"), [("~/x", "x"), ("$HOME/x/", "x"), ("x", ".config/syncd/x")])
def test_folders(load, home, folder, path):
    assert load(f'sources.a.folder = "{folder}"').sources["a"].root == f"{home.path}/{path}"


def test_agents_by_any_spelling(load):
    agents = load('[agents]\ncopy = ["Gemini"]\ndisabled = { claude = ["A"], Claude-Code = ["b"] }').agents
    assert (agents.copy, agents.disabled) == (("gemini-cli",), {"claude-code": ("a", "b")})


def test_selection(load):
    keys = 'include = ["PDF", "re*"]\nexclude = ["*-draft"]\nrename = { "x/y" = "New Name" }'
    selection = load(SOURCE + keys).sources["a"].selection
    names = ["pdf", "review", "review-draft", "other"]
    assert [name for name in names if selection.takes(name, f"skills/{name}")] == ["pdf", "review"]
    assert (selection.name_for("y", "x/y"), selection.name_for("x-y", "z")) == ("new-name", "x-y")


def test_sources_come_strongest_first(load):
    own = SOURCE + '[sources.b]\nurl = "o/b"\nscope = "Personal"\ninterval = "manual"'
    sources = load(own, 'interval = "1h"\nsources.m.url = "o/m"').sources.values()
    assert [(source.name, source.scope, source.trust, source.interval) for source in sources] == [
        ("m", "managed", True, 3600),
        ("b", "personal", False, None),
        ("a", "team", False, 3600),
    ]


def test_settings_combine(load):
    own = 'adopt = false\ndisabled = ["a"]\nprefer = { x = "own", y = "own" }'
    config = load(own, 'adopt = true\nnotify = false\ndisabled = ["b"]\nprefer = { x = "it" }')
    assert (config.adopt, config.notify, config.disabled) == (False, False, {"a", "b"})
    assert config.prefer == {"x": "it", "y": "own"}


def test_a_managed_name_does_not_stop_a_personal_source(load):
    assert list(load(SOURCE, SOURCE).sources) == ["a"]
    sources = load(SOURCE + '[sources."a.own"]\nurl = "o/b"', 'sources.a.url = "o/m"').sources
    assert {name: source.table for name, source in sources.items()} == {
        "a": "a",
        "a.own.own": "a",
        "a.own": "a.own",
    }


@pytest.mark.parametrize(
    ("text", "cause", "remedy"),
    [
        ("intervall = 5", "unknown key `intervall`", "`interval`?"),
        (SOURCE + "includes = []", "unknown key `sources.a.includes`", "`include`?"),
        (SOURCE + 'timeout = "2m"', "unknown key `sources.a.timeout`", "above the first [table]"),
        (SOURCE + "disabled = []", "unknown key `sources.a.disabled`", "exclude"),
        ("[agents]\ncpy = []", "unknown key `agents.cpy`", "`copy`?"),
        ('disabled = "pdf"', "`disabled` has the wrong kind", "a list"),
        ('adopt = "yes"', "`adopt` has the wrong kind", "true or false"),
        ("interval = true", "`interval` has the wrong kind", "Make it text in quotes or a number."),
        (SOURCE + 'agents = ["pi", 1]', "`sources.a.agents[1]` has the wrong kind", "text in quotes"),
        (SOURCE + "rename = { x = 1 }", "`sources.a.rename.x` has the wrong kind", "text in quotes"),
        ('[agents.disabled]\npi = "x"', "`agents.disabled.pi` has the wrong kind", "a list"),
        ("[[sources]]", "`sources` has the wrong kind", "a table"),
        ("agents = 2027-01-01", "`agents` has the wrong kind", "a table"),
        ('"a - at `$.b" = 1', "unknown key `a - at `$.b`", "The keys here are"),
        ('sources.a = "o/a"', "`sources.a` is not a table", "[sources.a]"),
        ("\ninterval = \u201c5m\u201d", "line 2", "straight quotes"),
        ("\n<<<<<<< HEAD\na = 1\n=======\na = 2\n>>>>>>> f\n", "line 2 marks a merge conflict", "Keep"),
        ('disabled = [\n"a",\n<<<<<<< ours\n]', "line 3 marks a merge conflict", "Keep"),
        ("adopt = true\r\n=======\r\n", "line 2 marks a merge conflict", "Keep"),
        ("||||||| base", "line 1 marks a merge conflict", "Keep"),
        ("adopt = true\n>>>>>>> f", "line 2 marks a merge conflict", "Keep"),
        (b"\n# caf\xe9", "line 2 is not UTF-8", "Save"),
        ('interval = "soon"', "`interval` cannot be 'soon'", '"5m"'),
        ("[sources.a]", "exactly one of", "`url`"),
        (SOURCE + 'ref = "--force"', "`sources.a.ref`", "branch"),
        (SOURCE + 'ref = "https://SECRET@host/a"', "https://***@host/a", "branch"),
        (SOURCE + 'path = "a/../.."', "`sources.a.path`", "within"),
        (SOURCE + 'scope = "managed"', "`sources.a.scope`", "system-wide"),
        (SOURCE + 'agents = ["codx"]', "No agent is called `codx`", "`codex`?"),
        ('sources.a.url = "https://github.com/o/a/tree/main"', "web page", "`ref` and `path`"),
        ('[agents]\ncopy = ["pi"]\nlink = ["PI"]', "`agents.copy`", "Keep one"),
    ],
)
def test_errors_name_the_file_the_cause_and_the_remedy(load, home, text, cause, remedy):
    with pytest.raises(UsageError) as raised:
        load(text)
    assert raised.value.problem.message.startswith(f"{home.config}: ")
    assert cause in raised.value.problem.message
    assert remedy in raised.value.problem.remedy
