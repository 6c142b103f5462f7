"""The kinds of probe. A new one is a module here and a line in `PROBE_KINDS`."""

from dataset_builder.reach.kinds.call import CALL_PROBES
from dataset_builder.reach.kinds.signature import SIGNATURE_PROBES
from lm_eval_longcode.core.registry import Registry

# The first chooses its functions first, so the kind that fewer functions suit leads.
PROBE_KINDS = Registry("kind of probe", [CALL_PROBES, SIGNATURE_PROBES])
