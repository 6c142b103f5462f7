"""How excerpts are cut and calls are linked, in each language."""

import pytest

from lm_eval_longcode.suites.codeladder.linking import Linker, split_arguments
from lm_eval_longcode.suites.codeladder.reading import Index
from lm_eval_longcode.suites.codeladder.retrieval import context_of

# The excerpt for the method `Till.ring` has just the lines that begin with a plus.
FILES = {
    "a.py": """
+try:
+    import fast
+except ImportError:
+    fast = None
 RATE = 7
+class Till(
+    Base,
+):
     def other(self): ...
+    @cached
+    def ring(self):
+        return {"text": '''
+def not_code():
+''',
+        }
     last = {
     }""",
    "a.ts": """
+import {
+  tax,
+} from './tax.js'
+export class Till<T extends { id: string }> {
   other() { return /[`']/.test(this.id) }
+  async #ring(options: {
+    loud: boolean
+  }) {
+    return `
+function notCode() {`
+  }
+}
 export function last() {}""",
    "a.rs": """
+use crate::{a, b};
+impl<'a, T> Ring for Till<'a, T>
+where
+    T: Clone,
+{
     fn other(&self) -> char { '"' }
+    #[inline]
+    pub extern "C" fn ring(&self) -> &'a str {
+        r#"
+fn not_code() {"#
+    }
+}
 fn last() {}""",
}
PROJECTS = {
    "py": {
        "pkg/__init__.py": "from .tax import go",
        "pkg/fee.py": "def go(): ...\ndef pay(): ...\nclass Safe:\n    def run(self): ...",
        "pkg/tax.py": "def go(): ...\nclass Till:\n    def run(self): ...",
        "pkg/main.py": "from pkg import go, fee\nfrom os import pay\ndef main(box: Till):\n  go()\n  box.run(pay())",
    },
    "ts": {
        "fee.ts": "export function go() {}\nclass Safe {\n  run() {\n  }\n}",
        "tax.ts": "export function go() {}\nclass Till {\n  run() {\n  }\n}",
        "main.ts": "import * as t from './tax.js'\nfunction main() {\n  let box = new Till()\n  t.go(box.run())\n}",
    },
    "rs": {
        "src/fee.rs": "pub fn go() {}\nimpl Safe {\n    fn run(&self) {}\n}",
        "src/tax.rs": "pub fn go() {}\nimpl Till {\n    fn run(&self) {}\n}",
        "src/main.rs": "use crate::{fee::Safe, tax::{go, Till}};\nfn main(it: &Till) {\n    go();\n    it.run();\n}",
    },
}


@pytest.mark.parametrize("path", FILES)
def test_an_excerpt_has_the_whole_function_its_class_header_and_the_imports(path):
    lines = FILES[path].split("\n")
    index = Index([(path, "\n".join(line[1:] for line in lines))])
    shown = context_of(index.find(f"{path}::Till.ring"), index).split("\n")[2:-1]
    assert list(filter(None, shown)) == [line[1:] for line in lines if line.startswith("+")]
    assert [function.name for function in index.functions if function.name != "last"] == ["other", "ring"]


@pytest.mark.parametrize("suffix", PROJECTS)
def test_a_call_is_linked_by_its_import_or_its_receivers_type(suffix):
    index = Index((f"{top}/{path}", text) for top in ("other", "shop") for path, text in PROJECTS[suffix].items())
    linker = Linker(index, "shop")
    main = index.named["main"][-1]
    callees = [callee for _, callee in linker.calls(main)]
    tax = main.function.path.replace("main", "tax")
    assert [str(callee.function) for callee in callees] == [f"{tax}::go", f"{tax}::Till.run"]
    assert [shown for shown in index.functions if linker.callers(shown)] == callees


def test_arguments_are_split_at_their_own_commas():
    text = 'f(a, g(b, c), "d, )", e: Map<K, V>, x => x < 1, [y, z]) + h(i)'
    assert split_arguments(text, 2) == ["a", "g(b, c)", '"d, )"', "e: Map<K, V>", "x => x < 1", "[y, z]"]
