"""The two ways in which the network looks at a capture: whole, then close up."""

import numpy as np

VIEW_SIZES = ((256, 160), (192, 192), (160, 256))
CLOSE_UP = VIEW_SIZES[0]
CLOSE_UP_MARGIN = 0.12
STRIDE = 4
"""View pixels for each of the network's outputs, along a side."""


def whole_view_size(width: int, height: int) -> tuple[int, int]:
    """The view that distorts a frame least."""
    return min(VIEW_SIZES, key=lambda view: abs(np.log(view[0] / view[1] * height / width)))
