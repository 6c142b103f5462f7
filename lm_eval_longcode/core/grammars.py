"""Loads a tree-sitter grammar into the runtime that `codebleu` pins."""

import ctypes

from tree_sitter import Language


def load_grammar(handle: object) -> Language:
    """Take what a grammar package's `language()` returns.

    From version 0.23 on that is a capsule, and this runtime wants the address inside it.
    """
    if isinstance(handle, int):
        return Language(handle)
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return Language(get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(handle, b"tree_sitter.Language"))
