"""Configures and starts rust-analyzer, so that it runs no code of a source.

By default it has cargo run build scripts and procedural macros. Here those are turned off, the scratch copy holds no
manifest, the crates are listed in a file that we write, and the server cannot find cargo.
"""

from __future__ import annotations

import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dataset_builder.analysis.definitions import LanguageServer, Layout, PlacedTree, Server
from dataset_builder.analysis.language import CodeTree
from dataset_builder.analysis.outline import walk
from dataset_builder.languages.rust.crates import find_crates
from dataset_builder.languages.rust.outline import ATTRIBUTES, blank, is_cfg, parse, test_ranges
from lm_eval_longcode.core.layout import Edit, ordered
from lm_eval_longcode.errors import LongcodeError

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
    program: Path | None = None  # the one that the user named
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

    def toolchain(self) -> Toolchain:
        return _known_toolchain(self.program)

    def version(self) -> str:
        return self.toolchain().version

    def write_config(self, root: Path, trees: Sequence[PlacedTree]) -> None:
        crates: list[dict[str, Any]] = []
        libraries = {}
        for name, text in LIBRARIES.items():
            file = root / "libraries" / name / "lib.rs"
            file.parent.mkdir(parents=True)
            file.write_text(text)
            if name != _INSIDE_STD:
                libraries[name] = len(crates)
                crates.append(_crate(file, "2021", {}))
        for placed in trees:
            first, folder = len(crates), root / placed.folder
            for row in placed.layout.settings["crates"]:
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


_HOW_TO_GET = (
    "Run `rustup component add rust-analyzer rust-src`, or on Debian `apt-get install rust-web-analyzer rust-web-src`."
)
_LIBRARY = "lib/rustlib/src/rust/library"


class Toolchain(NamedTuple):
    program: Path
    version: str
    library: Path  # the folder that holds `core`, `alloc` and `std`


def find_toolchain(given: Path | None = None) -> Toolchain:
    """Return the first rust-analyzer that runs and has the standard library: the given one, or one on the PATH."""
    found = [Path(shutil.which(given) or given)] if given else list(_on_path("rust-analyzer"))
    running = None
    for program in filter(None, map(_behind_rustup, found)):
        if version := _output([str(program), "--version"], is_isolated=True):
            running = program
            if library := _find_library(program):
                return Toolchain(program, version, library)
    if running:
        raise LongcodeError(
            f"{running} has no source of Rust's standard library, without which it would miss calls. {_HOW_TO_GET} "
            "Or set RUST_SRC_PATH to the folder that holds `core`, `alloc` and `std`."
        )
    cause = f"{found[0]} does not run" if found else "there is none on the PATH"
    raise LongcodeError(
        f"Building from Rust sources needs rust-analyzer, and {cause}. {_HOW_TO_GET} "
        "Or name the program with --rust-analyzer."
    )


_known_toolchain = functools.cache(find_toolchain)


def isolated_environment(empty_folder: Path) -> dict[str, str]:
    """Return an environment in which neither cargo nor rustc can be found."""
    system = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "SYSTEMROOT") if name in os.environ}
    return system | dict.fromkeys(("PATH", "HOME", "USERPROFILE", "CARGO_HOME", "RUSTUP_HOME"), str(empty_folder))


def _on_path(name: str) -> Iterator[Path]:
    for folder in os.get_exec_path():
        if os.path.isabs(folder) and (program := shutil.which(name, path=folder)):
            yield Path(program)


def _behind_rustup(program: Path) -> Path | None:
    """Return the real program. rustup leaves a proxy of this name even where the component is not installed."""
    rustup = program.absolute().with_name(f"rustup{program.suffix}")
    if rustup.exists() and program.exists() and program.samefile(rustup):
        real = _output([str(rustup), "which", "rust-analyzer"])
        return Path(real) if real else None
    return program.resolve()


def _find_library(program: Path) -> Path | None:
    def candidates() -> Iterator[Path]:
        yield program.parent.parent / _LIBRARY
        for rustc in _on_path("rustc"):
            if sysroot := _output([str(rustc), "--print", "sysroot"]):
                yield Path(sysroot, _LIBRARY)

    folders = [Path(named)] if (named := os.environ.get("RUST_SRC_PATH")) else candidates()
    return next((folder.resolve() for folder in folders if (folder / "core/src/lib.rs").is_file()), None)


def _output(command: Sequence[str], is_isolated: bool = False) -> str:
    """Return what a command prints, or nothing if it fails.

    It runs in an empty folder, since in a source's folder rustup would obey its `rust-toolchain.toml`.
    """
    with tempfile.TemporaryDirectory() as folder:
        env = isolated_environment(Path(folder)) if is_isolated else {**os.environ, "RUSTUP_AUTO_INSTALL": "0"}
        try:
            done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=120)
        except (OSError, subprocess.TimeoutExpired):
            return ""
    return done.stdout.strip() if done.returncode == 0 else ""


_ANYHOW = """\
pub struct Error;
pub type Result<T, E = Error> = core::result::Result<T, E>;
pub fn Ok<T>(value: T) -> Result<T> { loop {} }
impl<E: std::error::Error> From<E> for Error { fn from(error: E) -> Error { loop {} } }
pub trait Context<T> {
    fn context<C>(self, message: C) -> Result<T>;
    fn with_context<C, F: FnOnce() -> C>(self, message: F) -> Result<T>;
}
impl<T> Context<T> for Option<T> {}
impl<T, E> Context<T> for Result<T, E> {}
#[macro_export]
macro_rules! anyhow { ($($part:expr),* $(,)?) => {{ $(let _ = &$part;)* $crate::Error }} }
#[macro_export]
macro_rules! bail { ($($part:expr),* $(,)?) => {{ $(let _ = &$part;)* loop {} }} }
#[macro_export]
macro_rules! ensure { ($($part:expr),* $(,)?) => {{ $(let _ = &$part;)* }} }
"""
_LOGGING = "".join(
    f"#[macro_export]\nmacro_rules! {level} {{ ($($part:expr),* $(,)?) => {{{{ $(let _ = &$part;)* }}}} }}\n"
    for level in ("trace", "debug", "info", "warn", "error")
)

# The standard library's maps and sets wrap these. The server loses a type argument that no known field holds.
_HASHBROWN = """\
pub mod hash_map {
    pub struct HashMap<K, V, S = (), A = ()>(K, V, S, A);
    pub struct IntoIter<K, V, A = ()>(K, V, A);
    pub struct Iter<'a, K, V = (), A = ()>(&'a (K, V, A));
    pub use Iter as IterMut;
    pub use Iter as Drain;
    pub use Iter as RustcOccupiedEntry;
    pub use Iter as RustcVacantEntry;
}
pub mod hash_set {
    pub struct HashSet<T, S = (), A = ()>(T, S, A);
    pub struct IntoIter<T, A = ()>(T, A);
    pub use crate::hash_map::{Drain, Iter};
}
"""

LIBRARIES = {"anyhow": _ANYHOW, "hashbrown": _HASHBROWN, "log": _LOGGING, "tracing": _LOGGING}


def lay_out(tree: CodeTree) -> Layout:
    """The settings hold the stand-ins, and a row for each crate. A dependency is the index of another row."""
    crates = find_crates(tree.texts, tree.config, tree.folder_name)
    rows = []
    for crate in crates:
        dependencies = {name: crates.index(library) for name, library in crate.dependencies.items()}
        rows.append({"root": crate.root, "edition": crate.edition, "dependencies": dependencies})
    edits = {path: found for path, text in tree.texts.items() if (found := _edits(text))}
    return Layout(edits=edits, settings={"crates": rows, "libraries": LIBRARIES})


@functools.lru_cache(maxsize=1024)
def _edits(text: str) -> list[Edit]:
    """Blank the tests and the conditions. The server does not look into code whose condition fails."""
    if not re.search(r"\b(cfg|test)\b", text):
        return []
    data = text.encode()
    root = parse("", data)
    conditions = [node for node in walk(root, stop=("token_tree",)) if node.type in ATTRIBUTES and is_cfg(node)]
    ranges = test_ranges(root) + [(node.start_byte, node.end_byte) for node in conditions]
    return ordered((start, end, blank(data[start:end]).decode()) for start, end in ranges)
