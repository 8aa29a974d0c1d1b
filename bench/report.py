"""Prints figures beside their targets."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    limit: float
    is_floor: bool

    def is_met(self, value: float) -> bool:
        return value >= self.limit if self.is_floor else value <= self.limit


def at_least(limit: float) -> Target:
    return Target(limit, is_floor=True)


def at_most(limit: float) -> Target:
    return Target(limit, is_floor=False)


def milliseconds(*seconds: float) -> str:
    return " / ".join(f"{value * 1000:,.{3 if value < 0.001 else 2}f}" for value in seconds) + " ms"


class Report:
    def __init__(self, with_verdicts: bool) -> None:
        self._with_verdicts = with_verdicts
        self._verdicts: list[bool] = []

    def figure(self, label: str, value: float, target: Target | None = None, detail: str = "", unit: str = "x") -> None:
        goal = verdict = ""
        if target:
            goal = f"{'>=' if target.is_floor else '<='} {target.limit:g}{unit}"
            if self._with_verdicts:
                self._verdicts.append(target.is_met(value))
                verdict = "met" if self._verdicts[-1] else "MISSED"
        decimals = 0 if value >= 100 else 2 if value >= 0.1 else 3
        shown = f"{value:,.{decimals}f}{unit}"
        print(f"  {label:52}{shown:>10}  {goal:11}{verdict:8}{detail}".rstrip())

    def note(self, text: str) -> None:
        print(f"  {text}")

    def summary(self) -> str:
        if not self._with_verdicts:
            return "The targets are for the full data, so a quick run gives no verdicts."
        return f"Targets: {sum(self._verdicts)} met, {self._verdicts.count(False)} missed."
