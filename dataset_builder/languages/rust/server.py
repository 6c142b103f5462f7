"""Configures and starts rust-analyzer, so that it runs no code of a source.

By default it has cargo run build scripts and procedural macros. Here those are turned off, the scratch copy holds no
manifest, the crates are listed in a file that we write, and the server cannot find cargo.
"""

from __future__ import annotations

import argparse
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dataset_builder.analysis.language import CodeTree, Layout, PlacedTree, Server
from dataset_builder.analysis.lsp import LanguageServer
from dataset_builder.languages.rust.layout import CrateSettings, lay_out
from dataset_builder.languages.rust.toolchain import Toolchain, find_toolchain, isolated_environment

_INSIDE_STD = "hashbrown"
# With no rustc to ask, the standard library is read as for 64-bit Linux, on every machine.
_TARGET = [
    "unix",
    'panic="unwind"',
    'target_arch="x86_64"',
    'target_endian="little"',
    'target_env="gnu"',
    'target_family="unix"',
    'target_os="linux"',
    'target_pointer_width="64"',
    *(
        f'target_has_atomic{kind}="{size}"'
        for kind in ("", "_load_store", "_equal_alignment")
        for size in (8, 16, 32, 64, "ptr")
    ),
]


class RustServer(Server):
    capabilities: Mapping[str, Any] = {"experimental": {"serverStatusNotification": True}}
    initialization_options: Mapping[str, Any] = {
        "cargo": {"buildScripts": {"enable": False}, "sysroot": None},
        "procMacro": {"enable": False},
        "checkOnSave": False,
        "cachePriming": {"enable": False},
        "diagnostics": {"enable": False},
        "files": {"watcher": "client"},
        "linkedProjects": ["rust-project.json"],
    }

    def __init__(self) -> None:
        self._given: Path | None = None
        self._found: Toolchain | None = None

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        parser.add_argument("--rust-analyzer", type=Path, metavar="PROGRAM", help="default: the one on the PATH")

    def read_arguments(self, args: argparse.Namespace) -> None:
        self._given, self._found = args.rust_analyzer, None

    def toolchain(self) -> Toolchain:
        if self._found is None:
            self._found = find_toolchain(self._given)
        return self._found

    def version(self) -> str:
        return self.toolchain().version

    def lay_out(self, tree: CodeTree) -> Layout:
        return lay_out(tree)

    def write_config(self, root: Path, trees: Sequence[PlacedTree]) -> None:
        crates: list[dict[str, Any]] = []
        libraries = {}
        for name, text in trees[0].layout.settings["libraries"].items():
            file = root / "libraries" / name / "lib.rs"
            file.parent.mkdir(parents=True)
            file.write_text(text)
            if name != _INSIDE_STD:
                libraries[name] = len(crates)
                crates.append(_crate(file, "2021", {}))
        for placed in trees:
            settings: CrateSettings = placed.layout.settings
            first, folder = len(crates), root / placed.folder
            for row in settings["crates"]:
                own = {name: first + index for name, index in row["dependencies"].items()}
                # One source root a tree, since `#[path]` may lead out of a crate's folder.
                source = {"include_dirs": [str(folder)], "exclude_dirs": []}
                crates.append(_crate(folder / row["root"], row["edition"], libraries | own) | {"source": source})
        library = self.toolchain().library
        standard = _standard(library, root / "libraries" / _INSIDE_STD / "lib.rs")
        project = {"sysroot_src": str(library), "sysroot_project": {"crates": standard}, "crates": crates}
        (root / "rust-project.json").write_text(json.dumps(project))

    def start(self, root: Path) -> LanguageServer:
        (root / "empty").mkdir()
        command = [str(self.toolchain().program)]
        return LanguageServer("rust-analyzer", command, root, env=isolated_environment(root / "empty"))

    def wait_until_ready(self, client: LanguageServer) -> None:
        client.wait_for("experimental/serverStatus", lambda status: status["quiescent"])

    def language_id(self, path: str) -> str:
        return "rust"

    def is_builtin(self, file: Path) -> bool:
        return file.is_relative_to(self.toolchain().library)


def _crate(root_module: Path, edition: str, dependencies: Mapping[str, int]) -> dict[str, Any]:
    listed = [{"name": name, "crate": index} for name, index in dependencies.items()]
    return {"root_module": str(root_module), "edition": edition, "deps": listed}


def _standard(library: Path, stand_in: Path) -> list[dict[str, Any]]:
    """Return the standard library's crates. Each depends on those before it."""
    roots = {name: library / name / "src/lib.rs" for name in ("core", "alloc")}
    roots |= {_INSIDE_STD: stand_in, "std": library / "std/src/lib.rs"}
    crates: list[dict[str, Any]] = []
    for name, root_module in roots.items():
        earlier = {crate["display_name"]: index for index, crate in enumerate(crates)}
        crates.append(_crate(root_module, "2024", earlier) | {"display_name": name, "cfg": _TARGET})
    return crates
