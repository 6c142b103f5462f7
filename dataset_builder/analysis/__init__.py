"""Static analysis of one project: units, data flow, calls and similarity."""
