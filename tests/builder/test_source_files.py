"""Which files of a source are used, and what the builder says about the rest."""

import platform
from pathlib import Path, PurePosixPath

import pytest

import lm_eval_longcode
from dataset_builder.languages.python.layout import lay_out, module_names
from dataset_builder.languages.python.outline import syntax_error
from dataset_builder.sources import gather
from dataset_builder.sources.selection import PathRules, Project, select_files
from dataset_builder.sources.specs import read_specs
from lm_eval_longcode.core.sample import Source
from lm_eval_longcode.errors import LongcodeError
from tests.support.projects import write

PATHS = {
    None: "app/__init__.py app/core.py app/tools/saw.py app/examples/a.py app/setup.py app/contest.py src/bin/run.ts "
    "web/src/scripts/a.ts README.md docs/guide.rst site/docs/use.md",
    "test": "tests/a.py app/tests/a.py app/test_a.py app/a_test.py conftest.py web/a.spec.ts web/__tests__/a.ts "
    "t/test_a.py t/test_b.py t/helper.py",
    "vendored": "app/_vendor/six.py third_party/a.py node_modules/a/index.js",
    "example or tooling": "examples/a.py docs/conf.py scripts/a.py setup.py vite.config.ts .eslintrc.js "
    "examples/src/a.py web/src/benchmarks/a.ts",
    "generated": "app/a_pb2.py app/generated/a.py web/a.min.js web/a.d.ts",
    "asset of a Python package": "app/static/a.js",
    "other prose": "CHANGELOG.md app/notes.md docs/contributing.md",
}


def selected(files, folder_name=""):
    project = Project(Source("demo", "demo", ""))
    select_files(project, files, folder_name)
    return project


def code_of(project):
    return [path for tree in project.code.values() for path in tree.texts]


def test_the_path_rules():
    expected = {path: fault for fault, paths in PATHS.items() for path in paths.split()}
    rules = PathRules(expected)
    assert {path: rules.fault(path) for path in expected} == expected


def test_a_packages_own_folder_keeps_what_its_parent_would():
    paths = ["__init__.py", "tools/saw.py", "setup.py", "static/a.js", "tests/a.py"]
    inside, outside = PathRules(paths), PathRules([f"app/{path}" for path in paths])
    assert [inside.fault(path) for path in paths] == [outside.fault(f"app/{path}") for path in paths]


@pytest.mark.slow
def test_the_server_sees_our_plugin_alike_from_its_own_folder_and_from_its_parent():
    root = Path(lm_eval_longcode.__file__).parent
    files = {path.relative_to(root).as_posix(): path.read_text() for path in root.rglob("*.py")}
    views = []
    for project in (selected(files, root.name), selected({f"{root.name}/{p}": text for p, text in files.items()})):
        tree = project.code["python"]
        layout = lay_out(tree)
        mounted = {PurePosixPath(layout.mount, path): text for path, text in tree.texts.items()}
        views.append((mounted, layout.settings, sorted(module_names(tree).values())))
    assert views[0] == views[1] and "lm_eval_longcode.core.sample" in views[0][2]


def test_a_few_files_beside_src_are_tooling():
    files = dict.fromkeys([*(f"src/app/m{n}.py" for n in range(4)), "release.py"], "x = 1\n")
    assert "release.py" not in code_of(selected(files))
    assert "release.py" in code_of(selected(files | {"other.py": "x = 1\n"}))


def test_compiled_code_is_left_out_beside_source_and_warned_of_without_it():
    compiled = dict.fromkeys(["dist/index.js", "dist/copy.ts", "dist-esm/index.mjs", "app.bundle.js"], "let x;\n")
    source = dict.fromkeys(["src/dist/normal.ts", "src/index.ts"], "let x;\n")
    project = selected(compiled | source | {"lib/index.js": "let x;\n"})
    assert (code_of(project), project.skipped["compiled"], project.warnings) == (list(source), 5, [])
    project = selected(compiled)
    assert code_of(project) == sorted(compiled) and "only compiled or bundled code" in project.warnings[0]


def test_a_syntax_error_names_its_line_and_the_interpreter():
    assert syntax_error("x = '\\d'\n") is None and syntax_error("x = 1\0")
    error = syntax_error("x = 1\ndef broken(:\n")
    assert error.startswith("line 2: ") and platform.python_version() in error


def test_a_list_may_keep_one_language_of_a_source(tmp_path):
    write(tmp_path, {"both/a.py": "x = 1\n", "both/a.js": "let x;\n", "list.txt": "both, language=JavaScript\n"})
    (project,) = gather(read_specs([str(tmp_path / "list.txt")]), None)
    assert code_of(project) == ["a.js"] and +project.skipped == {"another language than language= names": 1}
    write(tmp_path, {"list.txt": "both language=cobol\n"})
    with pytest.raises(LongcodeError, match="line 1: language=cobol is wrong"):
        read_specs([str(tmp_path / "list.txt")])


def test_skipped_syntax_and_unsupported_languages_are_named(tmp_path, capsys):
    write(tmp_path, {"main.go": "", "util.go": "", "App.java": "", "old.py": "\ndef broken(:\n"})
    with pytest.raises(LongcodeError, match=r"\.go \(2\), \.java \(1\)"):
        gather(read_specs([str(tmp_path)]), None)
    assert "old.py: line 2: " in capsys.readouterr().err
