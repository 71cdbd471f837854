"""Which column holds what: recognised by name, or named by the caller."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from syncrank_jax.errors import InputError

ROLES = (
    *("item_a", "item_b", "winner", "loser"),
    *("score_a", "score_b", "margin", "outcome", "draw"),
    *("weight", "neutral", "system"),
)
HOW_TO_NAME = (
    "Name the columns: --item-a and --item-b with --score-a and --score-b, --margin or --outcome; "
    "or --winner and --loser (in Python: item_a=, and so on)."
)
NAME_THE_SIDES = "say which is the first with --item-a and --item-b"

# Each family is the words that mark its first and its second side.
_MARKERS = {
    "letters": (("a", "1", "one", "first"), ("b", "2", "two", "second")),
    "venue": (("home", "host"), ("away", "visitor", "visiting", "guest", "road")),
    "screen": (("left",), ("right",)),
    "chess": (("white",), ("black",)),
    "result": (("winner", "winning", "chosen", "w"), ("loser", "losing", "rejected", "l")),
}
_STEMS = {
    "item": ("", "item", "team", "teamname", "player", "model", "name", "option", "side"),
    "id": ("id", "teamid", "playerid", "itemid"),
    "score": ("score", "teamscore", "goal", "goals", "points", "pts", "runs"),
}
_SINGLE = {
    "margin": ("margin", "diff", "difference", "scorediff", "goaldiff", "goaldifference"),
    "outcome": ("winner", "outcome", "result", "whowon", "preference", "preferred", "choice"),
    "draw": ("draw", "tie", "isdraw", "istie"),
    "weight": ("weight", "weights", "count", "counts", "wins", "numberwins", "frequency"),
    "neutral": ("neutral", "neutralsite", "neutralvenue"),
}
_SINGLE_NAMES = {name for names in _SINGLE.values() for name in names}


class Marked(NamedTuple):
    """What a header such as `home_score` says: a score, in the venue family, of side 0."""

    kind: str
    family: str
    side: int


_MARKED = {
    key: Marked(kind, family, side)
    for kind, stems in _STEMS.items()
    for stem in stems
    for family, sides in _MARKERS.items()
    for side, markers in enumerate(sides)
    for marker in markers
    for key in (stem + marker, marker + stem)
    if key not in ("1", "2", "w", "l")  # alone, these are data or counts of wins and losses
} | {
    "fthg": Marked("score", "venue", 0),
    "ftag": Marked("score", "venue", 1),
    "actor": Marked("item", "aggression", 0),
    "target": Marked("item", "aggression", 1),
}

Layout = dict[str, int]
"""The position of the column that plays each role."""


def plain(name: object) -> str:
    """Drop letter case, spaces and punctuation, which never distinguish headers."""
    return re.sub(r"[\W_]", "", str(name).casefold())


def marked(header: object) -> Marked | None:
    return _MARKED.get(plain(header))


def side_words(header: object) -> set[str]:
    """The values by which an outcome column may say that this column's side won."""
    mark = marked(header)
    words = _MARKERS[mark.family][mark.side] if mark and mark.family in _MARKERS else ()
    names = {word for word in words if not word.isdigit()}
    initial = {words[0][0]} if words else set()
    return {plain(header), *names, *initial, *(word + "win" for word in names)}


def is_header(cells: Sequence[str], named: Mapping[str, Hashable]) -> bool:
    """Whether a row of a file holds the named columns or, with none named, two known sides."""
    keys = {plain(cell) for cell in cells}
    if keys & {plain(name) for name in named.values() if not str(name).isdigit()}:
        return True
    # Items are often called A and B, or Player 1 and Player 2, so a row with a number is data.
    has_number = any(re.fullmatch(r"\s*[-+]?[\d.,]+\s*", cell) for cell in cells)
    telling = any(key in _SINGLE_NAMES or len(key) > 1 for key in keys)
    return bool(_pairs(cells, "item") or _pairs(cells, "id")) and telling and not has_number


def names_items(cells: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Whether a seeming header, such as `Team A, Team B`, is a game between items of other rows."""
    if _SINGLE_NAMES & set(map(plain, cells)) or _pairs(cells, "score"):
        return False
    sides = {k for pair in _pairs(cells, "item") for k in pair}
    others = {row[k] for row in rows if row != cells for k in sides if k < len(row)}
    return any(cells[k] in others for k in sides)


def recognise(headers: Sequence[Hashable], named: Mapping[str, Hashable]) -> Layout:
    """Give every role its column, refusing when two readings are plausible.

    The sides always come back as `item_a` and `item_b`; `winner` is present as well when the
    first of them is the winner by definition.
    """
    layout = {role: _locate(headers, role, name) for role, name in named.items()}
    if "winner" in layout and "loser" not in layout and "item_a" in layout:
        layout["outcome"] = layout.pop("winner")
    for pair in (("item_a", "item_b"), ("winner", "loser"), ("score_a", "score_b")):
        if (pair[0] in layout) != (pair[1] in layout):
            raise InputError(f"Name both of {pair[0]} and {pair[1]}, or neither.")
    if len(set(layout.values())) < len(layout):
        raise InputError("One column is named for two roles. Give each role its own column.")
    if "winner" in layout and "item_a" in layout:
        raise InputError("Name either item_a and item_b, or winner and loser, not both pairs.")
    if "winner" in layout:
        layout["item_a"], layout["item_b"] = layout["winner"], layout.pop("loser")
    elif "item_a" not in layout:
        layout |= _sides(headers)

    wanted = ["weight", "neutral"]
    if not layout.keys() & {"score_a", "margin", "outcome"}:
        layout |= _scores(headers, layout)
        wanted.append("margin")
        if not layout.keys() & {"score_a", "winner"}:
            wanted.append("outcome")
    if "winner" in layout:
        wanted.append("draw")
    for role in wanted:
        free = [k for k in range(len(headers)) if k not in layout.values()]
        found = [k for k in free if plain(headers[k]) in _SINGLE[role]]
        if found and role not in layout:
            layout[role] = _only(headers, [(k,) for k in found], f"the {role}")[0]
    if not layout.keys() & {"score_a", "margin", "outcome", "winner"}:
        raise InputError(f"No column says who won among {_listed(headers)}. {HOW_TO_NAME}")
    return layout


def _sides(headers: Sequence[Hashable]) -> Layout:
    pairs = _pairs(headers, "item") or _pairs(headers, "id")
    # An actor and a target are a winner and a loser only where wins are counted.
    if not any("wins" in plain(header) for header in headers):
        pairs = [pair for pair in pairs if plain(headers[pair[0]]) != "actor"]
    if not pairs:
        raise InputError(f"Cannot tell the two sides among {_listed(headers)}. {HOW_TO_NAME}")
    first, second = _only(headers, pairs, "the two sides")
    decided = _MARKED[plain(headers[first])].family in ("result", "aggression")
    return {"item_a": first, "item_b": second} | ({"winner": first} if decided else {})


def _scores(headers: Sequence[Hashable], layout: Layout) -> Layout:
    """Find the scores whose headers are marked as the sides' headers are."""
    side = marked(headers[layout["item_a"]])
    pairs = [
        pair
        for pair in _pairs(headers, "score")
        if side and _MARKED[plain(headers[pair[0]])].family == side.family
    ]
    if side is None or not pairs:
        return {}
    pair = _only(headers, pairs, "the scores")
    return {"score_a": pair[side.side], "score_b": pair[1 - side.side]}


def _pairs(headers: Sequence[Hashable], kind: str) -> list[tuple[int, ...]]:
    marks = [(k, mark) for k, h in enumerate(headers) if (mark := marked(h)) and mark.kind == kind]
    return [
        (first, second)
        for first, one in marks
        for second, other in marks
        if one.family == other.family and (one.side, other.side) == (0, 1)
    ]


def _only(headers: Sequence[Hashable], readings: list[tuple[int, ...]], what: str) -> tuple:
    if len(readings) > 1:
        choices = " or ".join(" with ".join(repr(headers[k]) for k in one) for one in readings[:4])
        raise InputError(f"More than one reading: {what} could be {choices}. {HOW_TO_NAME}")
    return readings[0]


def _locate(headers: Sequence[Hashable], role: str, name: Hashable) -> int:
    found = [k for k, header in enumerate(headers) if header == name] or [
        k for k, header in enumerate(headers) if plain(header) == plain(name)
    ]
    if len(found) > 1:
        raise InputError(f"{len(found)} columns are called {name!r}. Name {role} by its number.")
    if found:
        return found[0]
    if str(name).isdecimal() and 1 <= int(str(name)) <= len(headers):
        return int(str(name)) - 1
    raise InputError(f"There is no column {name!r} for {role} among {_listed(headers)}.")


def _listed(headers: Sequence[Hashable]) -> str:
    more = f" and {len(headers) - 12} more" if len(headers) > 12 else ""
    return "the columns " + ", ".join(repr(header) for header in headers[:12]) + more
