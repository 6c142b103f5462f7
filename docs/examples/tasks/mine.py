"""The filter and the metric of own_metric.yaml."""


def without_notes(resps, docs):
    """Get each sample's replies, and return what is to be scored of them."""
    return [[reply.rpartition("</notes>")[2] for reply in replies] for replies in resps]


def length_ratio(references, predictions):
    """Get the reference reply and the model's final text, each in a list of one."""
    return len(predictions[0]) / len(references[0])
