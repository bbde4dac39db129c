"""Ranking the points of a grid so that rounding neither makes nor breaks a tie.

Exact arithmetic on a million points would take minutes, so `ranks` asks three questions, each of
fewer points than the last:

1. Are two floats further apart than their rounding errors (`bounded`)? Then they are in order.
2. If not, are the values equal modulo a large prime (`residues`)? Then they are tied.
3. If not, how do they compare to 70 digits (`precise`)?
"""
