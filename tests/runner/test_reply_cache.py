"""What a saved reply's key depends on."""

from dataclasses import replace

from lm_eval_longcode.core.exchange import Reply, Request
from lm_eval_longcode.runner.reply_cache import ReplyCache

QUESTION = Request([{"role": "user", "content": "Well?"}], 8, {"temperature": 0.7})
TARGETS = replace(QUESTION, continuation="def f(n): ...", targets=((6, 7),))


class Counting:
    window, keyed_seed, adds_special_tokens, asked = None, 1, True, 0

    def identity(self):
        return {}

    def older_identity(self, identity):
        return identity

    def keyed_decoding(self, decoding):
        return decoding

    def is_sampled(self, decoding, refused):
        return True

    def generate(self, requests):
        self.asked += len(requests)
        targets = [{"bits": 1.5, "bytes": 1, "is_greedy": True}]
        return enumerate(Reply("Yes.", "stop", targets=targets if request.targets else []) for request in requests)


def test_a_reply_is_asked_for_again_only_if_it_could_differ(tmp_path):
    backend = Counting()
    cache = ReplyCache(tmp_path / "cache.db", backend)

    def is_saved(request):
        ((_, reply),) = cache.generate([request])
        assert len(reply.targets) == len(request.targets)
        return reply.from_cache

    assert not is_saved(QUESTION) and not is_saved(TARGETS)
    assert is_saved(replace(QUESTION, decoding={"temperature": 0.7, "stream": False}))
    assert not is_saved(replace(TARGETS, targets=((4, 5),))) and not is_saved(replace(TARGETS, continuation="def g(n)"))
    backend.keyed_seed = 2
    assert is_saved(TARGETS) and not is_saved(QUESTION)
    backend.adds_special_tokens = False
    assert not is_saved(TARGETS) and backend.asked == 6
    cache.close()
