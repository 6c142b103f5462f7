"""Reading lists of sources, and pinning what they name."""

import pytest

from dataset_builder.sources import pin
from dataset_builder.sources.licences import detect_licence, is_permissive
from dataset_builder.sources.specs import Spec, read_specs
from lm_eval_longcode.errors import LongcodeError


@pytest.mark.network
@pytest.mark.parametrize(
    ("url", "first"), [("pkg:pypi/streaq@7.2.0", "2025-02-19"), ("pkg:npm/immer@11.2.26", "2018-01-01")]
)
def test_real_packages_are_pinned_with_hash_date_and_licence(tmp_path, monkeypatch, url, first):
    monkeypatch.setenv("LONGCODE_CACHE", str(tmp_path))
    project = pin(read_specs([url])[0])
    assert (project.source.first_release, project.source.licence, len(project.source.sha256)) == (first, "MIT", 64)
    assert sum(len(tree.texts) for tree in project.code.values()) > 10


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("pkg:pypi/a@1 name=b\nmy code\n", "utf-8"),
        ('# Mine\r\n\r\n  pkg:pypi/a@1\tname = b  # why\r\n"my code/"', "utf-8-sig"),
        ("Source\r- pkg:pypi/a@1, name=b,\r2. .\\my code\rmy code\r", "utf-16"),
        ('"pkg:pypi/a@1 name=b";;\n;;\n“my code”\xa0\n', "cp1252"),
    ],
)
def test_a_list_is_read_as_people_type_it(tmp_path, text, encoding):
    (tmp_path / "my code").mkdir()
    (tmp_path / "list.txt").write_bytes(text.encode(encoding))
    wanted = [Spec("package", "pkg:pypi/a@1", "b"), Spec("folder", str(tmp_path.resolve() / "my code"))]
    assert read_specs([str(tmp_path / "list.txt")]) == wanted


def test_a_wrong_line_is_named(tmp_path):
    (tmp_path / "list.txt").write_text("pkg:pypi/a@1\npkg:pypi/b@1 pkg:pypi/c@1\n")
    with pytest.raises(LongcodeError, match=r"line 2.*one source a line"):
        read_specs([str(tmp_path / "list.txt")])


def test_licences():
    assert detect_licence({"COPYING": "GNU LESSER GENERAL PUBLIC LICENSE\n"}) == "LGPL"
    assert detect_licence({"PKG-INFO": "License-Expression: MIT AND GPL-3.0-only\n"}) == "MIT AND GPL-3.0-only"
    assert [is_permissive(name) for name in ("MIT OR Apache-2.0", "MIT AND GPL-3.0-only", "unknown")] == [
        True,
        False,
        False,
    ]
