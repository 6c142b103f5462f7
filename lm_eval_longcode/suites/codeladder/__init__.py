"""CodeLadder: the same question about real code at every length, with names that memory cannot supply."""
