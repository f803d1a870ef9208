"""The parts of `infogap.report.tracking.Tracker`, and the saved workspace."""
