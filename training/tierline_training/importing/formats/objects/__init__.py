"""Fitted Python objects: scikit-learn and imbalanced-learn pipelines, and optbinning scorecards."""
