"""Arithmetic modulo a large prime, on arrays.

It has no rounding, so equal fractions have equal residues however they were computed. Unequal ones
share a residue about once in 10**15 pairs.
"""

import zlib
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

Residues = NDArray[np.int64]
PRIME = 2**50 - 27


def residue(number: Fraction) -> int:
    return number.numerator * pow(number.denominator, PRIME - 2, PRIME) % PRIME


def multiply(a: Residues, b: Residues) -> Residues:
    # Floats give the quotient to within one, and the two products overflow alike.
    quotient = (a * (b / PRIME)).astype(np.int64)
    return (a * b - quotient * PRIME) % PRIME


def invert(a: Residues) -> Residues:
    """Invert all for the price of one, by inverting products of pairs. Zero counts as one."""
    return _invert(np.where(a == 0, 1, a))


def _invert(a: Residues) -> Residues:
    if len(a) == 1:
        return np.array([pow(int(a[0]), -1, PRIME)], np.int64)
    padded = np.append(a, np.ones(len(a) % 2, np.int64))
    left, right = np.split(padded, 2)
    both = _invert(multiply(left, right))
    return np.concatenate([multiply(both, right), multiply(both, left)])[: len(a)]


def power(a: Residues, exponent: int) -> Residues:
    result = np.ones_like(a)
    for bit in f"{abs(exponent):b}":
        result = multiply(result, result)
        result = multiply(result, a) if bit == "1" else result
    return invert(result) if exponent < 0 else result


def scramble(a: Residues, function: str) -> Residues:
    """Stand in for a function such as log, of which all we use is that equals give equals."""
    bits = a.astype(np.uint64) + np.uint64(zlib.crc32(function.encode()) << 20)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(factor)
    return (bits >> np.uint64(14)).astype(np.int64) % PRIME
