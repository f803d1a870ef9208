"""The report: findings, figures, the page and W&B, all derived from the store."""
