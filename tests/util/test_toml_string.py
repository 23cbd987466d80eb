import random
import tomllib

from syncd.util.text import toml_string


def test_any_text_reads_back_from_toml():
    pick = random.Random(1)
    characters = [*map(chr, range(0xA1)), "\u2028", "\ufeff", "\U0001f600"]
    for _ in range(500):
        text = "".join(pick.choices(characters, k=pick.randint(0, 20)))
        assert tomllib.loads(f"{toml_string(text)} = {toml_string(text)}") == {text: text}
