"""Which files of a package, a folder or a commit are read."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from lm_eval_longcode.core.hashing import text_hash

_LICENCE = re.compile(r"(licen[cs]e|copying|notice)([-.][\w.-]*)?", re.IGNORECASE)


@dataclass(frozen=True)
class FileFilter:
    code_suffixes: tuple[str, ...]
    prose_suffixes: tuple[str, ...] = ()
    names: tuple[str, ...] = ()  # metadata and configuration files; `*` stands for any characters
    fixed_cache_tag: str | None = None

    def is_licence(self, path: str) -> bool:
        name = PurePosixPath(path).name
        return bool(_LICENCE.fullmatch(name)) and not name.endswith(self.code_suffixes)

    def accepts(self, path: str) -> bool:
        if path.endswith(self.code_suffixes + self.prose_suffixes) or self.is_licence(path):
            return True
        name = PurePosixPath(path).name
        return any(fnmatchcase(name, pattern) for pattern in self.names)

    @property
    def cache_tag(self) -> str:
        """What a cached package's name holds besides its hash, since the cache keeps only the accepted files."""
        if self.fixed_cache_tag is not None:
            return self.fixed_cache_tag
        return "-" + text_hash(repr((self.code_suffixes, self.prose_suffixes, self.names)))[:8]
