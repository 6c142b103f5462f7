"""A stand-in for the Hugging Face Hub, with the routes that huggingface_hub's client calls."""

import base64
import hashlib
import json
import re
from urllib.parse import parse_qs, unquote, urlsplit

from tests.support.http import Response, Server

TOKEN = "hf_token_of_the_test"


class Hub(Server):
    def __init__(self):
        super().__init__()
        self.repos, self.blobs, self.downloads, self.throttled = {}, {}, [], 0

    def add(self, repo, files, private=False):
        commits = self.repos.setdefault(repo, {"private": private, "commits": {}})["commits"]
        sha = hashlib.sha1(f"{repo} {len(commits)}".encode()).hexdigest()
        commits[sha] = files
        return sha

    def files(self, repo, revision="main"):
        commits = self.repos[repo]["commits"]
        sha = list(commits)[-1] if revision in ("main", None) else revision
        return sha, commits[sha]

    def respond(self, method, path, headers, body):
        path = unquote(urlsplit(path).path)
        known = headers.get("Authorization") == f"Bearer {TOKEN}"
        if path.startswith("/blob/"):
            self.blobs[path[6:]] = body
            return Response({})
        if method in ("POST", "PUT") and not known:
            return Response({"error": "Invalid credentials"}, 401)
        if path == "/api/validate-yaml":
            return Response({})
        if path == "/api/repos/create":
            asked = json.loads(body)
            repo, status = f"{asked['organization']}/{asked['name']}", 409
            if repo not in self.repos:
                self.add(repo, {}, asked.get("private", asked.get("visibility") == "private"))
                status = 200
            return Response({"url": f"{self.url}/datasets/{repo}"}, status)
        repo, action, rest = re.fullmatch(
            r"(?:/api)?/datasets/([^/]+/[^/]+?)(?:\.git)?(?:/([\w-]+)(?:/(.*))?)?", path
        ).groups()
        if repo not in self.repos or (self.repos[repo]["private"] and not known):
            return Response({"error": "Repository not found"}, 404, {"X-Error-Code": "RepoNotFound"})
        try:
            return getattr(self, f"_{action or 'revision'}".replace("-", "_"))(repo, rest, method, body)
        except KeyError:
            return Response({"error": "Not found"}, 404, {"X-Error-Code": "RevisionNotFound"})

    def _revision(self, repo, revision, method, body):
        sha, files = self.files(repo, revision)
        siblings = [{"rfilename": name, "size": len(data)} for name, data in files.items()]
        return Response({"id": repo, "sha": sha, "private": self.repos[repo]["private"], "siblings": siblings})

    def _resolve(self, repo, rest, method, body):
        if self.throttled:
            self.throttled -= 1
            return Response({"error": "Too many requests"}, 429, {"Retry-After": "0"})
        revision, _, name = rest.partition("/")
        sha, files = self.files(repo, revision)
        if name not in files:
            return Response({"error": "Not found"}, 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha})
        self.downloads += [name] * (method == "GET")
        return Response(files[name], 200, {"X-Repo-Commit": sha, "ETag": hashlib.sha256(files[name]).hexdigest()})

    def _tree(self, repo, rest, method, body):
        revision, _, folder = rest.partition("/")
        files, prefix = self.files(repo, revision)[1], f"{folder}/" * bool(folder)
        names = {prefix + name[len(prefix) :].partition("/")[0] for name in files if name.startswith(prefix)}
        return Response(
            [
                {
                    "type": "file" if name in files else "directory",
                    "path": name,
                    "oid": "0",
                    "size": len(files.get(name, "")),
                }
                for name in sorted(names)
            ]
        )

    def _paths_info(self, repo, rest, method, body):
        paths = parse_qs(body.decode())["paths"]
        listed = (self._tree(repo, f"{rest}/{path.rpartition('/')[0]}", method, body).body for path in paths)
        return Response([item for items in listed for item in items if item["path"] in paths])

    def _preupload(self, repo, rest, method, body):
        paths = [file["path"] for file in json.loads(body)["files"]]
        modes = [
            {"path": p, "uploadMode": "lfs" if "parquet" in p else "regular", "shouldIgnore": False} for p in paths
        ]
        return Response({"files": modes})

    def _info(self, repo, rest, method, body):
        objects = json.loads(body)["objects"]
        return Response(
            {"objects": [o | {"actions": {"upload": {"href": f"{self.url}/blob/{o['oid']}"}}} for o in objects]}
        )

    def _commit(self, repo, rest, method, body):
        files = dict(self.files(repo)[1])
        for key, value in (json.loads(line).values() for line in body.splitlines()):
            if key == "deletedFile":
                del files[value["path"]]
            elif key != "header":
                files[value["path"]] = (
                    self.blobs[value["oid"]] if key == "lfsFile" else base64.b64decode(value["content"])
                )
        sha = self.add(repo, files)
        return Response({"commitUrl": f"{self.url}/datasets/{repo}/commit/{sha}", "commitOid": sha})

    def _settings(self, repo, rest, method, body):
        asked = json.loads(body)
        self.repos[repo]["private"] = asked.get("private", asked.get("visibility") == "private")
        return Response({})

    def environment(self, folder):
        """The client reads these when it is imported, so its users run as processes of their own."""
        folders = {"HF_HOME": str(folder / "hf"), "LONGCODE_CACHE": str(folder / "cache")}
        return folders | {
            "HF_ENDPOINT": self.url,
            "HF_TOKEN": TOKEN,
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        }
