"""What JupyterLab needs from `gpubook tidy`: the contents notebook, and anchors on headings."""

import nbformat
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from gpubook.publish._contents import update_contents
from gpubook.publish.book import Book


def test_the_contents_follow_the_toc_and_keep_a_readers_own_cells(book):
    book.add("a", "1")
    book.ok("tidy")
    update_contents(Book(book.root))
    path = book.root / "contents.ipynb"
    notebook = nbformat.read(path, 4)
    notebook.cells.append(nbformat.v4.new_markdown_cell("My notes"))
    nbformat.write(notebook, path)
    book.ok("tidy", "--check")

    (book.root / "book/b (é).md").write_text("# <b>x</b> [y] $z$\n", "utf-8")
    parts = "parts:\n- caption: <i>Two</i>\n  chapters:\n  - file: book/b (é)\n  - file: book/a\n"
    (book.root / "_toc.yml").write_text(f"format: jb-book\nroot: book/index\n{parts}", "utf-8")
    assert "contents.ipynb" in book.fails("tidy", "--check")
    book.ok("tidy")
    *_, listing, notes = nbformat.read(path, 4).cells
    shown = BeautifulSoup(MarkdownIt().render(listing.source), "html.parser")
    assert shown.h2.text == "<i>Two</i>" and notes.source == "My notes"
    assert [(link.text, link["href"]) for link in shown.select("a")] == [
        ("Front", "book/index.md"),
        ("<b>x</b> [y] $z$", "book/b%20%28%C3%A9%29.md"),
        ("Page a", "book/a.ipynb"),
    ]


def test_a_heading_that_a_link_leads_to_gets_an_anchor_and_stays_fresh(book):
    terms = book.root / "book/terms.md"
    terms.write_text('# Terms\n\n<a id="the-tldot-op"></a>\n\n## Other\n\nx\n## The `tl.dot` op\n')
    book.list_page("terms")
    prose = "[x](terms.md#the-tldot-op) [y](#next-step)\n\n```\n## Next step\n```\n\n## Next step"
    book.add("a", "print(1)", prose=prose)
    book.ok("record")
    book.ok("tidy", book.path("a"))
    assert "book/terms.md, book/a.ipynb" in book.fails("tidy", "--check")
    book.ok("tidy")
    assert terms.read_text() == (
        '# Terms\n\n## Other\n\nx\n\n<a id="the-tldot-op"></a>\n\n## The `tl.dot` op\n'
    )
    assert book.read("a").cells[0].source.endswith('```\n\n<a id="next-step"></a>\n\n## Next step')
    book.ok("tidy", "--check")
    book.ok("build", "--strict")
    assert 'href="terms.html#the-tldot-op"' in book.html("a")
    assert book.html("a").count('id="next-step"') == 1
