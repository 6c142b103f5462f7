from pathlib import Path

STORED = Path(__file__).parent.parent / "stored"
