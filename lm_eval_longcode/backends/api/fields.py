"""TO GO."""

STREAM_FIELDS = ("stream", "stream_options")
