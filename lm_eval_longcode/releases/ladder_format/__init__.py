"""How a ladder-like recipe is stored and rendered. Nothing that this package renders may change."""
