"""All that exists only to read or serve what an older release wrote. docs/formats.md lists the versions."""
