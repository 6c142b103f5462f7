"""What a name may stand for, going by spelling alone: through aliases, and through the bases of classes."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from dataset_builder.analysis import walk_hops
from dataset_builder.analysis.outline import DEFAULT_EXPORT, Class, Outline, Site
from lm_eval_longcode.languages import language_of

_FOLDER_MODULES = ("index", "__init__", "mod")  # such a file is imported by the name of its folder


class Aliases:
    def __init__(self, outlines: Mapping[str, Outline]) -> None:
        self._outlines = outlines
        self._originals: defaultdict[str, set[str]] = defaultdict(set)
        self._defaults: defaultdict[str, set[str]] = defaultdict(set)  # by the last word of their file's path
        for path, outline in outlines.items():
            renamed = [(local, found.name) for local, found in outline.imports.items() if found.name]
            for alias, original in renamed + outline.exported_as:
                if alias == DEFAULT_EXPORT:
                    self._defaults[last_word(path)].add(original)
                elif original not in (alias, DEFAULT_EXPORT):
                    self._originals[alias].add(original)

    def names_of(self, path: str, site: Site) -> list[str]:
        """Return the site's name, and each name that it may have had before an import or an export renamed it."""
        imports = self._outlines[path].imports
        names = [site.name]
        if site.is_attribute and site.receiver not in imports:
            return names
        if not site.is_attribute:
            if site.name not in imports:
                return names
            if imports[site.name].name in (DEFAULT_EXPORT, ""):
                names += sorted(self._defaults.get(last_word(imports[site.name].module), set()) - {site.name})
        return self.with_originals(names)

    def with_originals(self, aliases: Sequence[str]) -> list[str]:
        return list(walk_hops(aliases, lambda name: sorted(self._originals.get(name, ()))))


def path_words(path: str) -> list[str]:
    """Return `shop` and `money` of `shop/money.ts`, `shop/money/index.ts` and `shop.money`."""
    words = re.findall(r"[\w$-]+", path.rpartition(".")[0] if language_of(path) else path)
    return words[:-1] if words and words[-1] in _FOLDER_MODULES else words


def last_word(path: str) -> str:
    words = path_words(path)
    return words[-1] if words else ""


class Hierarchy:
    def __init__(self, outlines: Mapping[str, Outline]) -> None:
        self.named: dict[str, list[Class]] = {}
        base_names: dict[Class, list[str]] = {}
        for outline in outlines.values():
            for found in outline.classes:
                self.named.setdefault(found.name, []).append(found)
                base_names[found] = [outline.original_name(base) for base in found.bases] + found.bases
        bases = {
            found: [base for name in names for base in self.named.get(name, ())] for found, names in base_names.items()
        }
        self.ancestors = {found: list(walk_hops([found], bases.__getitem__)) for found in bases}  # itself first
        self.descendants: defaultdict[Class, list[Class]] = defaultdict(list)  # each includes itself
        for found, ancestors in self.ancestors.items():
            for ancestor in ancestors:
                self.descendants[ancestor].append(found)

    def share_a_subclass(self, first: Class, second: Class) -> bool:
        """Whether some class is, or inherits from, both."""
        return any(second in self.ancestors[found] for found in self.descendants[first])

    def foreign_bases(self, found: Class) -> set[str]:
        """Return the names of the ancestors that the tree does not define."""
        return {name for ancestor in self.ancestors[found] for name in ancestor.bases if name not in self.named}
