"""A project as ladders show it: without comments, in pieces, with its calls and its new names."""
