"""GraphCode: call-graph questions that an agent answers with tools."""
