"""A kind of CodeLadder question that the packages do not have, with one module for each side."""
