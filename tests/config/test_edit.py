import tomllib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from syncd.config.edit import edited_text, remove_source, set_listed, set_source
from syncd.util.problems import UsageError

A, B, NEW = (f'[sources.{name}]\nurl = "o/{name}"\n' for name in ("a", "b", "new"))
AGENTS = "# My agents\n[agents]\ncopy = []\n"
ADD = set_source("new", {"url": "o/new", "ref": None})
OFF = 'disabled = ["x"]\n'


def listing(*keys, listed=True, word="x"):
    return set_listed(keys, word, lambda item: item.lower() == word, listed=listed)


def edited(home, text, edit):
    home.configure(text)
    return edited_text(str(home.config), edit)


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize(
    ("before", "edit", "after"),
    [
        ("# Mine\n", ADD, f"# Mine\n\n{NEW}"),
        ("[sources]\n", ADD, NEW),
        (A.rstrip(), ADD, f"{A}\n{NEW}"),
        (f"{A}\n{AGENTS}", ADD, f"{A}\n{NEW}\n{AGENTS}"),
        (f"{A}{AGENTS}", ADD, f"{A}\n{NEW}\n{AGENTS}"),
        (f"{A}# ref = 'x'\n\n{AGENTS}", ADD, f"{A}# ref = 'x'\n\n{NEW}\n{AGENTS}"),
        (f"{A}\n{AGENTS}\n{B}", ADD, f"{A}\n{AGENTS}\n{B}\n{NEW}"),
        ('[sources]\n  a = {url="o/a"}\n', ADD, '[sources]\n  a = {url="o/a"}\n  new = { url = "o/new" }\n'),
        ('sources.a.url = "o/a"\n', ADD, 'sources.a.url = "o/a"\nsources.new = { url = "o/new" }\n'),
        ("sources = {} # None\n", ADD, 'sources = { new = { url = "o/new" } } # None\n'),
        (f"{A}\n{AGENTS}", set_source("a", {"pin": "1"}), f'{A}pin = "1"\n\n{AGENTS}'),
        (f"{A}pin='1'  # Why\n", set_source("a", {"pin": "2"}), f'{A}pin="2"  # Why\n'),
        (f"{A}pin = '1'\n# End\n", set_source("a", {"pin": None}), f"{A}# End\n"),
        (AGENTS, listing("disabled"), f"{OFF}\n{AGENTS}"),
        (f"# Mine\n\n{AGENTS}", listing("disabled"), f"# Mine\n\n{OFF}\n{AGENTS}"),
        (f"adopt = true\n\n{AGENTS}", listing("disabled"), f"adopt = true\n{OFF}\n{AGENTS}"),
        ("disabled = [\n  'a', # Why\n]\n", listing("disabled"), "disabled = [\n  'a', # Why\n  \"x\",\n]\n"),
        ("disabled = ['X', 'a', 'x']\n", listing("disabled", listed=False), "disabled = ['a']\n"),
        (AGENTS, listing("agents", "disabled", "pi"), AGENTS + 'disabled = { pi = ["x"] }\n'),
        (A, listing("agents", "disabled", "pi"), A + '\n[agents]\ndisabled = { pi = ["x"] }\n'),
        (f"{A}\n{B}\n{AGENTS}", remove_source("b"), f"{A}\n{AGENTS}"),
        (f"{A}\n{B}\n[sources.a.rename]\nx = 'y'\n", remove_source("a"), B),
        (f"prefer = {{ x = 'a', y = 'b' }}\n{A}{B}", remove_source("a"), f'prefer = {{ y = "b" }}\n\n{B}'),
        (f"# Mine\n{A}", remove_source("a"), "# Mine\n\n[sources]\n"),
    ],
)
def test_edits_come_out_as_a_person_would_write_them(home, before, edit, after, mark, newline):
    assert edited(home, mark + before.replace("\n", newline), edit) == mark + after.replace("\n", newline)


def test_a_missing_file_is_started(home):
    assert edited_text(str(home.config), ADD) == NEW


@pytest.mark.parametrize("edit", [remove_source("a"), listing("agents", "disabled", "pi", listed=False)])
def test_an_edit_with_nothing_to_do_leaves_an_empty_file_empty(home, edit):
    assert edited(home, "", edit) == ""


def test_a_broken_file_is_not_edited(home):
    with pytest.raises(UsageError, match="line 1"):
        edited(home, "url = o/a\n", ADD)


TOP = ["# top\n", "\n", "adopt = true # adopt\n", "disabled = [ # list\n 'a',\n]\n", "prefer.x = 'a'\n"]
TABLES = [
    A,
    B,
    AGENTS,
    "\n",
    "[sources]\n",
    "[agents.disabled]\npi = ['a']\n",
    "[sources.a.rename]\nx = 'y'\n",
]
TABLES += ['["sources" . \'c\']\nurl = """\n[not.a.table]\n"""\n']
words = st.sampled_from(["a", "b", "c", "new", "a.b", "é"])
edits = st.one_of(
    st.builds(set_source, words, st.fixed_dictionaries({"url": st.text(), "pin": st.none() | words})),
    st.builds(remove_source, words),
    st.builds(listing, st.just("disabled"), listed=st.booleans(), word=words),
    st.builds(
        listing, st.just("agents"), st.just("disabled"), st.just("pi"), listed=st.booleans(), word=words
    ),
)


def without_empty_tables(table):
    return {key: value for key, value in table.items() if value != {}}


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.sampled_from(TOP), unique=True),
    st.lists(st.sampled_from(TABLES), unique=True),
    st.lists(edits, min_size=1, max_size=3),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_any_edits_keep_meaning_order_comments_and_encoding(home, top, tables, steps, mark, newline):
    text = "".join([*top, *tables, "# end\n"]).replace("\n", newline)
    expected, result = tomllib.loads(text), mark + text
    for edit in steps:
        edit(expected)
        result = edited(home, result, edit)
    found = tomllib.loads(result.removeprefix(mark))
    assert without_empty_tables(found) == without_empty_tables(expected)
    assert list(found.get("sources", ())) == list(expected.get("sources", ()))
    assert all(
        note in result for note in ("# top", "# adopt", "# list", "# My agents", "# end") if note in text
    )
    assert result.startswith(mark)
    assert result.count("\r\n") == (result.count("\n") if newline == "\r\n" else 0)


def test_a_name_that_is_not_utf8_is_refused(home):
    with pytest.raises(UsageError, match="not valid UTF-8"):
        edited_text(str(home.config), set_source("a", {"exclude": ["\udcff"]}))
