"""Figures beside their limits."""


class Limits:
    def __init__(self) -> None:
        self.missed = False

    def at_most(self, name: str, figure: float, limit: float) -> None:
        self.missed |= figure > limit
        verdict = "MISSED" if figure > limit else "met"
        print(f"{name:<58} {round(figure, 2):>8g}  limit {limit:<6g} {verdict}", flush=True)
