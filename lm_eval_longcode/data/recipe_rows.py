"""Makes a recipe's rows into text again. docs/formats.md describes the rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from lm_eval_longcode.data.sample import Entry, Sample
from lm_eval_longcode.data.splice import clean_doc, dedent, edited, mask, one_line
from lm_eval_longcode.prompts import graphcode, longcodeu
from lm_eval_longcode.prompts.contexts import SEPARATOR, file_block, page_block

Row = Mapping[str, Any]


def render_page(number: int, page: Row, data: bytes) -> str:
    title = page["title"]
    if "signature" in page:
        title += one_line(data[slice(*page["signature"])].decode())
    return page_block(number, title, page_text(page, data))


def page_text(page: Row, data: bytes) -> str:
    text = data[slice(*page["span"])].decode()
    return clean_doc(text) if page["path"].endswith(".py") else text.strip()


def render_context(row: Row, project: Row, files: Mapping[str, str]) -> str:
    """`project` holds what the contexts of one source share: each file's `edits`, and the `pages`."""
    if "pages" in row:
        pages = [project["pages"][index] for index in row["pages"]]
        data = {path: files[path].encode() for path in {page["path"] for page in pages}}
        return SEPARATOR.join(render_page(n, page, data[page["path"]]) for n, page in enumerate(pages))
    return SEPARATOR.join(
        file_block(path, edited(files[path].encode(), [*project["edits"][path], *row["cuts"].get(path, ())]))
        for path in row["files"]
    )


def render_anchor(kind: str, anchor: Row, project: Row, files: Mapping[str, str]) -> str:
    if kind == "cu_p":
        return ""
    if kind == "cu_dfa":
        return f"{anchor['path']}: {anchor['qualname']}: {anchor['variable']}"
    if kind == "ldu":
        return str(anchor["name"])
    data, (start, end) = files[anchor["path"]].encode(), anchor["span"]
    if kind == "cu_sa":
        return mask(clean_doc(data[start:end].decode()), anchor["name"])
    return dedent(edited(data, project["edits"][anchor["path"]] if kind.endswith("t1") else (), start, end))


def longcodeu_sample(entry: Entry, row: Row, context: str, anchor: str) -> Sample:
    data = context.encode()

    def texts(spans: list[list[int]]) -> tuple[str, ...]:
        pieces = (data[start:end].decode() for start, end in spans)
        return tuple(pieces if entry.kind == "ldu" else map(dedent, pieces))

    gold = texts(row["gold"])
    place = {key: row["anchor"][key] for key in ("path", "qualname", "variable") if key in row["anchor"]}
    return Sample(
        entry,
        longcodeu.PREAMBLE,
        context,
        longcodeu.question(entry.kind, anchor, **place),
        anchor,
        gold,
        texts(row["neutral"]),
        longcodeu.reply(entry.kind, gold, row["anchor"].get("number", 0)),
        details={"resolved_elsewhere": row["elsewhere"]} if row.get("elsewhere") else {},
    )


def graphcode_sample(entry: Entry, row: Row, files: Mapping[str, str]) -> Sample:
    anchor, hops = row["anchor"], row["gold"]
    text = files[anchor["path"]]
    source = dedent(text.encode()[slice(*anchor["span"])].decode())
    gold = (*hops["hop_1"], *hops["hop_2"])
    direction, _, depth = entry.kind.partition("_")
    metadata = {
        "anchor": anchor["name"],
        "anchor_qualname": anchor["qualname"],
        "anchor_file": anchor["path"],
        "anchor_source": source,
        "result_size": len(gold),
        "created_at": row["date"],
        "file_content": text,
    }
    return Sample(
        entry,
        "",
        graphcode.manual(),
        graphcode.question(entry.kind, entry.repo, entry.language, anchor["qualname"], anchor["path"], source),
        source,
        gold,
        tuple(row["neutral"]),
        graphcode.reply(gold),
        files,
        {"question_type": direction, "hop_depth": int(depth[0]), "gold": hops, "metadata": metadata},
    )
