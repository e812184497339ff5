"""Sums of decision trees, with exact path-dependent TreeSHAP."""

from tierline.engine.trees.ensemble import Trees
from tierline.engine.trees.tree import Tree

__all__ = ["Tree", "Trees"]
