"""From overrides to results: plan, check, place and launch."""
