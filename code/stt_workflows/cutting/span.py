"""A stretch of time."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Span:
    """In seconds."""

    start: float
    end: float

    @property
    def duration_s(self) -> float:
        return self.end - self.start

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2

    def widened(self, margin_s: float) -> "Span":
        return Span(self.start - margin_s, self.end + margin_s)

    def distance_to(self, other: "Span") -> float:
        """The time between the two. It is negative where they overlap."""
        return max(other.start - self.end, self.start - other.end)

    def clipped_to(self, bounds: "Span") -> "Span":
        """The part inside `bounds`. If there is none, an empty span at their nearest edge."""
        start = min(max(self.start, bounds.start), bounds.end)
        end = max(start, min(self.end, bounds.end))
        return Span(start, end)
