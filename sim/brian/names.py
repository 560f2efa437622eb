"""A user's names, which are any text, as identifiers that Python, Brian2 and its C++ all accept."""

import keyword
import re
import unicodedata
from collections.abc import Collection, Iterable
from itertools import count

_BRIANS_ENDINGS = re.compile(
    r"_(?=stateupdater|spike_thresholder|spike_resetter|run_regularly|summed_variable|group_variable|synapses_create"
    r"|pre_push_spikes|codeobject)",
    re.IGNORECASE,
)
"""Brian2 names the parts of an object by adding these to its name."""
_BRIANS_OBJECTS = ("defaultclock", "network")
_NOT_RECEPTORS = "pre post i j n t v w z a b mu adaptation sigma lastspike rates count delay loading"
"""The words that a receptor's variables may not end in.

Brian2 lets no variable end in _pre or _post. In its C++, `I_v` of the group E would also be `v` of the group E_I.
"""


def _plain(name: str, fallback: str) -> str:
    letters = "".join(one for one in unicodedata.normalize("NFKD", name) if not unicodedata.combining(one))
    plain = "_".join(re.findall(r"[A-Za-z0-9]+", letters))
    return plain if plain[:1].isalpha() else f"{fallback}_{plain}".rstrip("_")


class Names:
    """Gives out names that differ by more than their letter case, since Brian2 names files after them."""

    def __init__(self, taken: Iterable[str] = _BRIANS_OBJECTS) -> None:
        self._taken = {name.lower() for name in taken}

    def new(self, wanted: str, *endings: str) -> str:
        """Reserve and return `wanted`, numbered if need be so that it is free alone and with each of `endings`."""
        for number in count(1):
            name = wanted if number == 1 else f"{wanted}{number}"
            claimed = {f"{name}{ending}".lower() for ending in ("", *endings)}
            if not claimed & self._taken:
                break
        self._taken |= claimed
        return name

    def for_groups(self, names: Collection[str]) -> dict[str, str]:
        """The Brian2 name of each population or source. A name that needs no change has the first choice."""
        plain = {name: _BRIANS_ENDINGS.sub("", _plain(name, "group")) for name in names}
        return {name: self.new(plain[name]) for name in sorted(names, key=lambda name: plain[name] != name)}


def receptor_identifiers(names: Iterable[str]) -> dict[str, str]:
    """Return a distinct word for each receptor, which becomes the suffix of its variables' names."""
    words = Names(_NOT_RECEPTORS.split())
    return {name: words.new(_plain(name, "receptor").replace("_", "")) for name in dict.fromkeys(names)}


def python_variable(name: str, in_use: Collection[str]) -> str:
    """Return the Python variable for the Brian2 object `name`.

    A keyword or a name in use gets an underscore. No object's name ends in one, so no variable is taken twice.
    """
    return f"{name}_" if keyword.iskeyword(name) or name in in_use else name
