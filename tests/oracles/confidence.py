"""Calibration and selective prediction, from (confidence, outcome, weight) for each sample. None is no confidence."""

import numpy as np
from sklearn.metrics import precision_recall_curve


def ece(samples):
    if not all(sure is not None and 0 <= sure <= 1 for sure, _, _ in samples):
        return None
    gaps = np.zeros(10)
    for sure, right, weight in samples:
        gaps[min(int(sure * 10 + 1e-9), 9)] += (right - sure) * weight
    return float(np.abs(gaps).sum() / sum(weight for _, _, weight in samples))


def aurc(samples):
    """The risk at a threshold is 1 - the precision there. An unusable sample has the confidence -1e9."""
    if any(sure is None for sure, _, _ in samples):
        return None
    sure, right, weights = (np.array(column, dtype=float) for column in zip(*samples, strict=True))
    if not right.any():
        return 1.0
    precisions, _, thresholds = precision_recall_curve(right, sure, sample_weight=weights)
    return float(np.average(1 - precisions[np.searchsorted(thresholds, sure)], weights=weights))
