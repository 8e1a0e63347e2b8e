"""Sectors and bank conflicts of single requests, worked out by hand."""

import numpy as np
import pytest

from playground.compiler.analysis.warp_requests import bank_conflicts, sectors

LANE = np.arange(32)[None]


@pytest.mark.parametrize(
    ("offsets", "expected"),
    [
        (4 * LANE, 4),
        (4 * (31 - LANE), 4),  # in any order
        (4 * LANE + 4, 5),  # one float off
        (8 * LANE, 8),
        (128 * LANE, 32),
        (0 * LANE, 1),
        (np.where(LANE < 9, 4 * LANE, -4), 2),
    ],
)
def test_sectors(offsets, expected):
    assert sectors(offsets) == expected


@pytest.mark.parametrize(
    ("offsets", "size", "expected"),
    [
        (4 * LANE, 4, 0),
        (8 * LANE, 4, 1),  # a stride of 2 words is 2-way
        (12 * LANE, 4, 0),
        (128 * LANE, 4, 31),
        (132 * LANE, 4, 0),  # padded rows
        (0 * LANE, 4, 0),  # a broadcast
        (128 * (LANE // 16), 4, 1),  # two broadcasts from one bank
        (LANE, 1, 0),  # four lanes to a word
        (np.where(LANE < 3, 128 * LANE, -4), 4, 2),
        (8 * LANE, 8, 0),  # each half warp covers the banks once
        (16 * LANE, 8, 2),  # 2-way in each half
        (16 * LANE, 16, 0),
        (32 * LANE, 16, 4),  # 2-way in each quarter
        (128 * (LANE // 8), 16, 0),  # one bank, but each quarter has its own pass
        (np.where(LANE < 8, 128 * LANE, -4), 16, 7),
    ],
)
def test_bank_conflicts(offsets, size, expected):
    assert bank_conflicts(offsets, size) == expected
