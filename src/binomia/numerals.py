"""Numbers as people read them."""


def figures(value: float, digits: int = 4) -> str:
    """`value` to so many significant figures, or to a whole number. Only a tiny or a vast one gets an exponent."""
    text = f"{value:.{digits}g}"
    if "e" not in text or not 1e-7 <= abs(value) < 1e15:
        return text
    if abs(value) >= 1:
        return f"{value:.0f}"
    return f"{value:.{digits - 1 - int(text.partition('e')[2])}f}".rstrip("0")
