"""Errors whose message is for the user: it names the cause and the fix."""


class LongcodeError(Exception):
    """Stops a command or a run."""


class NoSamplesError(LongcodeError):
    """A task has no sample under the chosen options."""


class SampleError(LongcodeError):
    """One sample cannot be loaded. It gets the status `error`, and the run goes on."""
