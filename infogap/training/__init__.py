"""Fitting packs of models under Lightning, and measuring them with callbacks."""
