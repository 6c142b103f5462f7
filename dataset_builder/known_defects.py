"""Faults of released datasets, which never change. docs/graphcode.md and docs/codeladder.md explain them."""

from __future__ import annotations

from dataset_builder.suite import Fault

_SERIALIZE = "celery__celery__serialize__downstream__2hop_a54bd0"
_ENCODE_FILES = "psf__requests___encode_files__downstream__{}hop_e9b6c7"
_STUB = "the gold name {} is a member of an interface, and has no body"

# By the dataset's hash.
KNOWN_DEFECTS = {
    "20b1123a5c04c92a": {
        Fault(_SERIALIZE, "sign is called by serialize, and is neither gold nor neutral"),
        Fault(_SERIALIZE, "get_id is called by serialize, and is neither gold nor neutral"),
        Fault(_ENCODE_FILES.format(1), _STUB.format("read")),
        Fault(_ENCODE_FILES.format(2), _STUB.format("read")),
        Fault(_ENCODE_FILES.format(2), _STUB.format("items")),
    }
}

SHRINKS = "the text of its own project shrinks"
FOREIGN_NAME = "a name of a library, a module or a hook is replaced"
COMMENT = "a file has a comment or a docstring"
# Faults that a release has throughout, by how their messages start. They are counted, and not listed.
KNOWN_LIMITS = {"a6cd8673ccc221c2": (SHRINKS, FOREIGN_NAME, COMMENT)}
