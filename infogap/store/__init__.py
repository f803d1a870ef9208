"""The output folder: its format, and how it is written, read and resumed."""
