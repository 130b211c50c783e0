import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def links(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    return {(page.parent / target).resolve() for target in targets}


def test_every_link_leads_to_a_file():
    assert [(page.name, link) for page in PAGES for link in links(page) if not link.exists()] == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) - links(PAGES[0]) == set()
