"""Every example in the manual runs or is checked. ``mkdocs build`` checks the links."""

import re
import shutil

import pytest
from commands import TINY, run
from manual import ROOT, follow, write_files

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    home = tmp_path_factory.mktemp("demo")
    run(home, "experiment=demo", *TINY, "val_size=50", "output_dir=demo")
    return home / "demo"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.filterwarnings(  # what a stock Trainer says of its machine and of itself
    "ignore::lightning_fabric.utilities.warnings.PossibleUserWarning", "ignore:.*LeafSpec"
)
def test_a_reader_can_follow_the_page(page, request):
    markdown = page.read_text()
    if "outputs/demo" in markdown:
        shutil.copytree(request.getfixturevalue("demo"), "outputs/demo")
    if "--config-dir" in markdown:  # the page may use the files of those that it links to
        for linked in set(re.findall(r"\]\(([\w/-]+\.md)", markdown)):
            write_files((page.parent / linked).read_text())
    # sweep/test_python.py runs that page's Python in a Jupyter kernel.
    follow(markdown, run_python=page.name != "sweeps.md")


@pytest.mark.parametrize(
    ("markdown", "complaint"),
    [
        ("```py\nx = 1\n```", "neither run nor checked"),
        ("```yaml\nepochs: 1\n```", "neither run nor checked"),
        ("- item\n  ```python\n  x = 1\n  ```", "indented"),
        ("```yaml\n# file: mine/shift/a.yaml\nb: 1\n```", "Nothing uses"),
        ("```sh\nmake all\n```", "Cannot check"),
        ("```sh\nscripts/run lamda=1\n```", "Did you mean lambda"),
        ("```sh\nscripts/run hydra.job.chdir=true\n```", "chdir"),
        ("```sh\npython -m infogap.study study=cmi study.q=1\n```", "Unknown setting"),
        ("```sh\npython -m infogap.report out --pdf\n```", "2"),
        ("```sh\nscripts/benchmark tables --quickly\n```", "has no --quickly"),
        ("```sh\npip install '.[jax]'\n```", "No such extra"),
        ("```python\nprint('a 1.0')\n```\n```text\na 1.01\n```", "is not in"),
        ("```python\nprint(1)\nprint(2)\n```\n```text\n2\n1\n```", "is not in"),
        ("```python\nprint(2)\n```\n<!-- numbers within 10% -->\n```text\n1.8\n```", "is not in"),
        ("<!-- diagram -->\n```text\njobs/ scores.json\n```", "No code has scores.json"),
    ],
)
def test_a_wrong_example_fails(markdown, complaint):
    with pytest.raises(BaseException, match=complaint):
        follow(markdown)


def test_the_source_and_the_changelog_name_pages_that_exist():
    files = [ROOT / "CHANGELOG.md", *ROOT.glob("infogap/**/*.py"), *ROOT.glob("conf/**/*.yaml")]
    named = {it for file in files for it in re.findall(r"docs/[\w/-]+\.md", file.read_text())}
    assert named
    assert named <= {page.relative_to(ROOT).as_posix() for page in PAGES}
