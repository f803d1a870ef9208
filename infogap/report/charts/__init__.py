"""Which figures a report has, and what each shows. Nothing here draws."""
