"""The one error that the package raises on purpose, the phrases of its messages, and checks of arguments."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from numbers import Integral, Real


class MlteachError(ValueError):
    """A refusal. Its message names the column or term at fault, and the way out."""

    def _render_traceback_(self) -> list[str]:
        """Have IPython show the message alone: the package's own frames teach a student nothing."""
        return [f"MlteachError: {self}"]


def joined(words: Sequence[str]) -> str:
    """Write words as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def listing(items: Iterable[object], most: int = 6) -> str:
    """Write items as "`a`, `b` and `c`", counting those past the first `most`."""
    items = list(items)
    words = [f"`{item}`" for item in items[:most]]
    if len(items) > most:
        words.append(f"{len(items) - most:,} more")
    return joined(words)


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the nearest known name, or lists the names when none is near."""
    names = {str(item).casefold(): item for item in known}
    nearest = get_close_matches(str(name).casefold(), names, n=1)
    if nearest:
        return f"Did you mean `{names[nearest[0]]}`?"
    return f"The choices are {listing(names.values(), 12)}."


def check_known(names: Iterable[object], known: Iterable[object], refusal: str) -> None:
    """Refuse a name that is not known. `refusal` leads up to it, as "The model has no term" does."""
    known = list(known)
    for name in names:
        if name not in known:
            raise MlteachError(f"{refusal} `{name}`. {suggestion(name, known) if known else 'It has none.'}")


def check_level(level: float) -> float:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise MlteachError(f"`level` is a probability between 0 and 1, such as 0.95. Got {level!r}.")
    return level


def check_count(name: str, count: int, most: int = 1_000_000) -> int:
    if not isinstance(count, Integral) or not 1 <= count <= most:
        raise MlteachError(f"The number of {name} must be a whole number from 1 to {most:,}. Got {count!r}.")
    return int(count)


def check_flag(name: str, value: object) -> bool:
    if value not in (True, False):
        raise MlteachError(f"`{name}` is True or False. Got {value!r}.")
    return bool(value)
