"""Reads what lm_eval wrote, without the project's own reader."""

import json
import sys
from pathlib import Path


def program(name):
    return str(Path(sys.executable).parent / name)


class Run:
    def __init__(self, folder, printed=""):
        self.folder, self.printed = folder, printed
        (file,) = folder.rglob("results_*.json")
        self.json = json.loads(file.read_text())
        self.results = self.json["results"]
        logged = [json.loads(line) for path in sorted(folder.rglob("samples_*.jsonl")) for line in path.open()]
        self.docs = {row["doc"]["id"]: row["doc"] for row in logged if "id" in row["doc"]}

    def value(self, task, key):
        return self.results[task][f"{key},none"]

    def facts(self, task):
        return self.json["configs"][task]["metadata"]["longcode"]

    def outcomes(self):
        return {key: (doc["status"], doc["reply"], doc["scores"]) for key, doc in self.docs.items()}
