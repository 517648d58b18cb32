"""ISO/IEC 30107-3 on arrays.

Higher scores mean bona fide, and a presentation is accepted only if `score > threshold`. NaN is a
non-response, which counts towards neither APCER nor BPCER. A metric that is undefined raises InputError.
"""

from .assessment import Assessment, assess
from .bounds import Rate, error_rate
from .operating_points import Det, OperatingPoint, av_rank, bpcer_at, det_curve, eer, eer_per_species
from .resampling import resampled_points
from .scores import PadScores, Sample

__all__ = [
    "Assessment",
    "Det",
    "OperatingPoint",
    "PadScores",
    "Rate",
    "Sample",
    "assess",
    "av_rank",
    "bpcer_at",
    "det_curve",
    "eer",
    "eer_per_species",
    "error_rate",
    "resampled_points",
]
