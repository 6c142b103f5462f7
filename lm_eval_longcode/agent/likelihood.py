"""The episode of a sample that is scored by likelihood: its probes after the context, and then after the twin."""

from __future__ import annotations

from collections.abc import Sequence

from lm_eval_longcode.agent.episodes import Episode
from lm_eval_longcode.core.exchange import Reply, Request, TargetScore
from lm_eval_longcode.core.record import ProbeRecord


class LikelihoodEpisode(Episode):
    def _first_request(self) -> Request:
        self._true_scores: Sequence[TargetScore] = ()
        self.record.question = ""  # It holds other samples' probes too. `record.probes` has this one's.
        if self._setup.options.context == "none":
            return self._request(self._setup.wording.no_context(self.sample.entry.repo), None)
        return self._request(self.sample.context, self.sample.entry.prompt_tokens)

    def _request(self, context: str, tokens: int | None) -> Request:
        sample = self.sample
        text = sample.preamble + context
        return Request(
            [*self._messages, {"role": "user", "content": text}],
            max_tokens=1,  # vLLM scores a prompt only on the way to a token. So the same samples fit everywhere.
            templated=False,
            unshared=len(text) + len(sample.question),  # No prefix cache can serve the twin from the context.
            known_tokens=tokens,
            continuation=sample.question,
            targets=tuple((probe.start, probe.end) for probe in sample.probes),
        )

    def receive(self, reply: Reply) -> None:
        super().receive(reply)
        if reply.failure:
            return
        if self._true_scores:
            self._record_probes(self._true_scores, reply.targets)
        elif self._setup.options.context == "none":  # Without the definitions, a text is its own twin.
            self._record_probes(reply.targets, reply.targets)
        else:
            self._true_scores = reply.targets
            self.request = self._request(self.sample.twin, self.sample.entry.prompt_tokens)

    def _record_probes(self, true_scores: Sequence[TargetScore], twin_scores: Sequence[TargetScore]) -> None:
        self.record.probes = [
            ProbeRecord(
                name=probe.name,
                lead=probe.lead,
                target=self.sample.question[probe.start : probe.end],
                definition=probe.definition,
                distance=probe.distance,
                bits=true["bits"],
                twin_bits=twin["bits"],
                bytes=true["bytes"],
                is_greedy=true["is_greedy"],
            )
            for probe, true, twin in zip(self.sample.probes, true_scores, twin_scores, strict=True)
        ]
