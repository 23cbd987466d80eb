import random

import yaml

from syncd.content.yamltext import quoted


def test_quoted_text_reads_back_and_is_spelled_as_pyyaml_spells_it():
    pick = random.Random(1)
    for _ in range(500):
        text = "".join(pick.choices("ab :#'-\"\\\té{~", weights=[20] * 7 + [1] * 6, k=pick.randint(0, 30)))
        assert yaml.safe_load(quoted(text)) == text
        if "---" not in text:
            assert quoted(text) == yaml.safe_dump(text, default_style='"', allow_unicode=True).rstrip("\n")
