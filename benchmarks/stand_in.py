"""A backbone that gives as many features as the default's two, in next to no time."""

import torch

FEATURES = 19_200


def network() -> torch.nn.Module:
    # idpad takes the mean and the deviation of each channel.
    return torch.nn.Sequential(torch.nn.AvgPool2d(8), torch.nn.Conv2d(3, FEATURES // 2, 4, 4), torch.nn.ReLU())
