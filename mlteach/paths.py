"""Where the course's `lessons`, `slides` and `data` folders are."""

from pathlib import Path

PACKAGE = Path(__file__).parent

# A wheel carries the folders inside the package; a checkout has them beside it.
COURSE = PACKAGE / "_course" if (PACKAGE / "_course").is_dir() else PACKAGE.parent
