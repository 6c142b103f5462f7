"""Episodes: the tool loop of GraphCode, and the single turn of LongCodeU. They know no backend."""
