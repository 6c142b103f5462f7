"""Direct: the functions that the anchor itself calls."""

from dataset_builder.suites.codeladder.links import LinkKind


class Direct(LinkKind):
    name = "direct"
    direction = "downstream"
    hops = 1
    min_gold = 2
    min_distance = 1
