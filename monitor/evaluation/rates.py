"""The confidence interval of a share. It needs no extra, so the review queue can use it too."""

import math

_Z = 1.96


def wilson(share: float, total: float) -> tuple[float, float]:
    """Return Wilson's 95% interval. `total` may be the effective size of a weighted sample."""
    if not total:
        return 0.0, 1.0
    hits = share * total
    middle, half = hits + _Z**2 / 2, _Z * math.sqrt(hits * (1 - share) + _Z**2 / 4)
    return max(0.0, (middle - half) / (total + _Z**2)), min(1.0, (middle + half) / (total + _Z**2))
