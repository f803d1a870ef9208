"""Studies that set the survey's bounds beside the truth: ``python -m infogap.study``.

A study is a `Study` subclass in one file, and its defaults in ``conf/study/NAME.yaml``.
"""
