"""Runs at every start of Python: waits for `lm_eval.tasks` to be imported, then adds our tasks to it.

lm-eval 0.4 has no entry point for tasks. This file is installed beside the `.pth` file that imports
it, so it loads whatever the order of `.pth` files, and it imports nothing until the harness is used.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any


class _Finder:
    busy = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name != "lm_eval.tasks" or self.busy:
            return None
        from importlib.util import find_spec

        self.busy = True
        try:
            spec = find_spec(name)
        finally:
            self.busy = False
        if spec is None or spec.loader is None:
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_register(module: "Any") -> None:
            execute(module)
            try:
                from lm_eval_longcode.harness.registration import register

                register(module.TaskManager)
            except Exception as error:  # A broken plugin must not break the harness's own tasks.
                print(f"lm-eval-longcode could not add its tasks ({error!r}). Reinstall it.", file=sys.stderr)

        loader.exec_module = execute_and_register
        return spec


sys.meta_path.insert(0, _Finder())
