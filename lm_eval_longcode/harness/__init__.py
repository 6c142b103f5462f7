"""Our tasks inside lm-evaluation-harness: their registration, the task class, the request type and the results."""
