"""The `Handler` for skills."""

from collections.abc import Iterable, Mapping

from syncd.content import frontmatter
from syncd.content.files import OPENAI_YAML, SKILL_MD
from syncd.content.limits import InvalidSkillError
from syncd.kinds.protocol import Handler, Installed, RunByOthers
from syncd.kinds.skill import adapt, cataloguing, commands, powers
from syncd.util.cache import CacheFile


class SkillHandler(Handler):
    catalog = staticmethod(cataloguing.catalog)
    is_sound = staticmethod(frontmatter.is_sound)
    powers_of = staticmethod(powers.of_contents)
    renamed = staticmethod(adapt.renamed)

    def adapt_again(self, name: str, originals: Mapping[str, bytes]) -> list[bytes]:
        skill_md = originals.get(SKILL_MD, b"")
        try:
            changed = adapt.adapt(name, frontmatter.parse(skill_md), originals.get(OPENAI_YAML))
            unlisted = adapt.on_request({SKILL_MD: skill_md, **originals, **changed})
            of_command = commands.as_skill(name, skill_md, human_only=True)
            return [
                *changed.values(),
                *unlisted.values(),
                adapt.renamed(skill_md, name),
                *of_command.values(),
            ]
        except InvalidSkillError:
            return []

    def run_by_others(self, installed: Iterable[Installed], cache_file: CacheFile) -> RunByOthers:
        from syncd.kinds.skill.callers import Callers  # Its patterns are slow to compile.

        return Callers(installed, cache_file).gained
