"""Rates and counts as people read them."""


def percent(rate: float) -> str:
    """Three significant digits: 2%, 2.02%, 12.5%, 0.0143%. Only a rate of 1 gives 100%."""
    rounded = float(f"{100 * rate:.3g}")
    return f"{min(rounded, 99.9) if rate < 1 else rounded:g}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(findings: list[str], most: int = 3) -> str:
    rest = [f"and {len(findings) - most:,} more"] if len(findings) > most else []
    return "; ".join(findings[:most] + rest)


def spoken(label: str) -> str:
    """`bona_fide` as `bona fide`."""
    return label.replace("_", " ")
