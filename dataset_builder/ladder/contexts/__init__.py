"""Packs, fills and orders contexts. Nothing here knows a kind of question."""
