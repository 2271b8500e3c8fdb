"""MkDocs hooks that make the site mirror the repository, so that a link works in both.

MkDocs takes its pages from docs/ alone, while the manual also has the READMEs, the changelog and
the notebooks, and it links to source files. Each of those becomes a page here.
"""

import json
import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).parents[1]
PAGES = ("README.md", "CHANGELOG.md", "agents/README.md", "docs/*.md", "notebooks/*.ipynb")
LINK = re.compile(r"\]\(([^):#\s]+)")
SOURCE_PAGE = "# {name}\n\n````{language}\n{text}\n````\n"


class PageFile(File):
    """A file that is shown as a page, though its name may not end in .md."""

    def is_documentation_page(self) -> bool:
        return True


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Keep the theme and the style sheet, and add the manual and all that it links to."""
    kept = (file for file in files if file.src_dir != config.docs_dir or file.is_css())
    found = {file.src_uri: file for file in kept}

    def add(kind: type[File], path: Path, markdown: str = "") -> File:
        name = path.relative_to(ROOT).as_posix()
        found[name] = kind(name, str(ROOT), config.site_dir, config.use_directory_urls)
        if markdown:
            found[name].content_string = markdown
        return found[name]

    manual = {path: markdown_of(path) for pattern in PAGES for path in ROOT.glob(pattern)}
    for path, markdown in manual.items():
        add(PageFile, path, markdown)
    linked = {
        (path.parent / link).resolve()
        for path, markdown in manual.items()
        for link in LINK.findall(markdown)
    }
    for path in filter(Path.is_file, linked - manual.keys()):
        if path.suffix in (".png", ".gif"):
            add(File, path)
        else:
            add(PageFile, path, source_page(path)).inclusion = InclusionLevel.NOT_IN_NAV
    return Files(found.values())


def source_page(path: Path) -> str:
    language = "python" if path.suffix == ".py" else "text"
    name = path.relative_to(ROOT).as_posix()
    return SOURCE_PAGE.format(name=name, language=language, text=path.read_text("utf-8"))


def markdown_of(path: Path) -> str:
    text = path.read_text("utf-8")
    if path.name == "api.md":
        return members_for_mkdocs(text)
    if path.suffix == ".md":
        return text
    return "\n\n".join(part for cell in json.loads(text)["cells"] for part in parts_of(cell))


def members_for_mkdocs(text: str) -> str:
    """MkDocs needs a list's paragraphs set off and indented by four, and a <br> for a backslash."""
    text = re.sub(r"^(?=  \S)", "  ", text, flags=re.MULTILINE)
    return re.sub(r"^(- .*)\\$", r"\n\1<br>", text, flags=re.MULTILINE)


def parts_of(cell: dict[str, Any]) -> list[str]:
    """A notebook's cell and its stored outputs, as Markdown."""
    source = "".join(cell["source"])
    if cell["cell_type"] == "markdown":
        return [source]
    parts = [f"```python\n{source}\n```"]
    for output in cell["outputs"]:
        if picture := output.get("data", {}).get("image/png"):
            parts.append(f'<img alt="What the cell drew" src="data:image/png;base64,{picture}">')
        else:
            text = "".join(output.get("text") or output["data"]["text/plain"])
            parts.append(f"```text\n{text.rstrip()}\n```")
    return parts
