"""What a process's first figure costs, paid before the processes that draw are forked."""

from functools import cache


@cache
def warm_up_drawing() -> None:
    """matplotlib imports its backends and the readers of a font's tables only as it saves."""
    from matplotlib.figure import Figure

    import infogap.report.render.layout  # noqa: F401
    from infogap.report.style import figure_style, render_figure

    with figure_style():
        figure = Figure((1, 1))
        figure.text(0, 0, "λ")
    for extension in ("pdf", "png"):
        render_figure(figure, extension)
