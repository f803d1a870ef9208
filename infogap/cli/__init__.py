"""What the commands share: configs' location, one-line errors and the progress display."""
