"""A MkDocs hook. It gives the site a page for the README and for each file that the manual links
to outside docs/, so that one relative link works both in the repository and on the site.
"""

import os
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).resolve().parents[1]
DOCS, README = ROOT / "docs", ROOT / "README.md"
RELATIVE_LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+")


def place_on_site(path: Path) -> Path:
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS)
    if path == README:
        return Path("index.md")
    return Path("source", path.relative_to(ROOT).as_posix().removesuffix(".md") + ".md")


def add_page(path: Path, files: Files, config: MkDocsConfig) -> None:
    place = place_on_site(path)
    page = files.get_file_from_path(place.as_posix())
    if page is None:
        inclusion = InclusionLevel.INCLUDED if path == README else InclusionLevel.NOT_IN_NAV
        page = File.generated(config, place.as_posix(), content="", inclusion=inclusion)
        files.append(page)

    def relink(link: re.Match[str]) -> str:
        target = (path.parent / link[0]).resolve()
        if not target.is_file():
            return link[0]  # MkDocs reports it
        if place_on_site(target).as_posix() not in files.src_uris:
            add_page(target, files, config)
        return Path(os.path.relpath(place_on_site(target), place.parent)).as_posix()

    text = path.read_text(encoding="utf-8")
    if path.suffix == ".md":
        page.content_string = RELATIVE_LINK.sub(relink, text)
    else:
        page.content_string = f"# {path.relative_to(ROOT)}\n\n````{path.suffix[1:]}\n{text}````\n"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for path in [README, *DOCS.rglob("*.md")]:
        add_page(path, files, config)
    return files
