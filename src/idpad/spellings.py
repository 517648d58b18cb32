"""The usual ways to write a label."""

from .tables import plain_name
from .vocabulary import BONA_FIDE

_SPELLINGS = {
    BONA_FIDE: ["bonafide", "bona_fides", "genuine", "real", "live", "authentic"],
    "print": ["printed", "prints", "printout", "photocopy"],
    "display": ["displays", "screen", "screens", "replay"],
    "plastic": ["pvc"],
    "composite": ["composites"],
    "synthetic": ["synthetics"],
}
_USUAL = {spelling: label for label, spellings in _SPELLINGS.items() for spelling in spellings}


def usual_label(text: str) -> str:
    """`Bona Fide` gives `bona_fide` and `PVC` gives `plastic`. Other text is only put in plain form."""
    name = plain_name(text)
    return _USUAL.get(name, name)
