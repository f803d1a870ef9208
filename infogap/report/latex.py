"""The main table as LaTeX. It needs only booktabs, and compiles under any engine."""

import re
import textwrap
import unicodedata

from infogap.report.cells import Cell, Table

_PLAIN = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    **{letter: f"{{{letter}}}" for letter in "[]*-"},  # which \\ and the ligatures would take
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\texttt{\char34}",
    "−": "$-$",
    "±": r"$\pm$",
    "–": "--",
    "—": "---",
    "“": "``",
    "”": "''",
    "µ": r"$\mu$",
    **{letter: letter for letter in "ßøØæÆœŒłŁı"},  # which every font of LaTeX has
}
_ACCENTS = {
    **{"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0304": "=", "\u0306": "u"},
    **{"\u0307": ".", "\u0308": '"', "\u030a": "r", "\u030b": "H", "\u030c": "v", "\u0327": "c"},
}
_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
}
_OPENING = r"""% Written by infogap. It needs \usepackage{booktabs}.
% Under pdfLaTeX, a letter that its fonts lack is shown by its number.
\providecommand{\infogapletter}[2]{\ifdefined\Umathchar#1\else[U+#2]\fi}
\begin{table*}
\centering\footnotesize\setlength{\tabcolsep}{3pt}"""


def escaped(text: str) -> str:
    return "".join(map(_letter, unicodedata.normalize("NFC", text)))


def _letter(letter: str) -> str:
    base, *accents = list(unicodedata.normalize("NFD", letter))
    if letter in _PLAIN:
        return _PLAIN[letter]
    if not letter.isprintable():
        return " "
    if letter.isascii():
        return letter
    if letter in _GREEK:
        return f"$\\{_GREEK[letter].capitalize() if letter.isupper() else _GREEK[letter]}$"
    if base.isascii() and base.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENTS[accents[0]]}{{{base}}}"
    return f"\\infogapletter{{{letter}}}{{{ord(letter):04X}}}"


def latex_table(table: Table, caption: str) -> str:
    """A float as wide as the page. Each interval or remark stands on a line under its cell."""
    columns = len(table.headings)

    def main(cell: Cell) -> str:
        marks = table.marks(cell)
        return _wrappable(cell.text) + (f"\\textsuperscript{{{marks}}}" if marks else "")

    def row(cells: list[str]) -> str:
        return rf"\raggedright {' & '.join(cells)} \\"

    body = []
    for line in table.lines:
        if len(line) == 1:
            small = f" ({escaped(line[0].small)})" if line[0].small else ""
            title = rf"\raggedright\textbf{{{main(line[0])}}}{small}\strut"
            title = rf"\parbox[t]{{\linewidth}}{{{title}}}"
            body.append(rf"\multicolumn{{{columns}}}{{@{{}}l}}{{\rlap{{{title}}}}} \\")
            continue
        body.append(row(list(map(main, line))))
        body.append(row([rf"\scriptsize {escaped(cell.small)}" for cell in line]) + "[2pt]")
    first, *others = table.headings
    shape = rf"@{{\extracolsep{{\fill}}}}p{{0.24\linewidth}}{'r' * (columns - 1)}@{{}}"
    return "\n".join(
        [
            _OPENING,
            rf"\caption{{{escaped(caption)}}}\label{{tab:best-models}}\smallskip",
            rf"\begin{{tabular*}}{{\linewidth}}{{{shape}}}",
            r"\toprule",
            row([escaped(first), *map(_stacked, others)]),
            r"\midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular*}\par\smallskip\raggedright",
            *(
                rf"\textsuperscript{{{it}}} {escaped(text)}\par"
                for text, it in table.footnotes.items()
            ),
            "\\end{table*}\n",
        ]
    )


def _stacked(heading: str) -> str:
    lines = r"\\".join(map(escaped, textwrap.wrap(heading, 12)))
    return rf"\begin{{tabular}}[t]{{@{{}}r@{{}}}}{lines}\end{{tabular}}"


def _wrappable(name: str) -> str:
    """A long name of a file or a setting may break after its punctuation."""
    return r"\allowbreak{}".join(map(escaped, re.split(r"(?<=[_/=])(?=\S)", name)))
