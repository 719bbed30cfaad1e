"""Renews the reference pictures after an intended change of look, and shows the difference."""

from pathlib import Path

from references.cases import CASES
from references.renewal import renew

if __name__ == "__main__":
    renew(CASES, Path(__file__).parents[1] / "build/references.png")
