"""Addresses as people paste them."""

import subprocess

import pytest

from gpubook.publish._address import Pasted, read_branch, read_hub, read_repository
from gpubook.publish.messages import BookError

URL = "https://github.com/Org/my.book"


@pytest.mark.parametrize(
    "text",
    [
        *(URL + end for end in ("", "/", ".git", ".git/", "#readme", "?tab=readme-ov-file", ".")),
        *(URL + end for end in ("/issues/3", "/pulls", "/settings/pages", "\r\n", "\u200b")),
        *(f"{a}{URL}{b}" for a, b in ("<>", '""', "“”", "``", "()", "\xa0\xa0", "\ufeff ")),
        "http://www.GitHub.com//Org/my.book",
        "HTTPS://github.com:443/Org/my.book",
        "github.com/Org/my.book",
        "Org/my.book",
        "gh:Org/my.book",
        "git@github.com:Org/my.book.git",
        "git@github.com:/Org/my.book",
        "github.com:Org/my.book",
        "ssh://git@github.com/Org/my.book.git",
        "ssh://git@ssh.github.com:443/Org/my.book.git",
        "git://github.com/Org/my.book.git",
        "git+ssh://git@github.com/Org/my.book.git",
        "https://me:secret@github.com/Org/my.book.git",
        "https://github.dev/Org/my.book",
        f"git clone {URL}.git",
        "first.last:secret@github.com/Org/my.book",
        "https://colab.research.google.com/github/Org/my.book",
        "gh repo clone Org/my.book",
        f"[the book]({URL})",
    ],
)
def test_every_form_names_the_same_repository(text):
    assert read_repository(text) == Pasted(URL)


@pytest.mark.parametrize(
    ("text", "url", "view"),
    [
        (f"{URL}/tree/dev/", URL, "dev"),
        (f"{URL}/tree/fall%2F2026", URL, "fall/2026"),
        (f"{URL}/blob/dev/book/index.md#L3", URL, "dev/book/index.md"),
        (f"{URL}/releases/tag/v1.0", URL, "v1.0"),
        (f'pip install "gpubook[cu13] @ git+{URL}.git@v1#egg=gpubook"', URL, "v1"),
        ("https://gitlab.com/a/b/c/-/tree/dev?ref_type=heads", "https://gitlab.com/a/b/c", "dev"),
        ("https://gitlab.com/a/src/c", "https://gitlab.com/a/src/c", ""),
        ("https://gitlab.com/a/b/src/c.git", "https://gitlab.com/a/b/src/c", ""),
        ("git@gitlab.com:a/b/c.git", "https://gitlab.com/a/b/c", ""),
        ("https://me@bitbucket.org/a/b/src/dev/", "https://bitbucket.org/a/b", "dev"),
        ("https://codeberg.org/a/b/src/branch/dev", "https://codeberg.org/a/b", "dev"),
        ("git.example.edu:8443/a/b.git", "https://git.example.edu:8443/a/b.git", ""),
        ("ssh://git@git.example.edu:2222/a/b.git", "https://git.example.edu/a/b.git", ""),
        ("http://me:secret@git.example.edu/a/b/-/tree/dev", "http://git.example.edu/a/b", "dev"),
        ("git+file:///srv/my%20book@dev", "file:///srv/my%20book", "dev"),
    ],
)
def test_other_hosts_and_the_branch_in_an_address(text, url, view):
    assert read_repository(text) == Pasted(url, view)


def test_a_folder_becomes_a_file_url_that_reads_back_the_same(tmp_path, monkeypatch):
    folder = tmp_path.resolve() / 'café "a" @ #1'
    subprocess.run(["git", "init", "--quiet", folder], check=True)
    monkeypatch.chdir(folder)
    for text in (str(folder), ".", f"{folder}/.git", folder.as_uri()):
        assert read_repository(text) == Pasted(folder.as_uri())
    with pytest.raises(BookError, match="not a git repository"):
        read_repository(str(tmp_path))


@pytest.mark.parametrize(
    "text",
    [
        "",
        "book",
        "https://github.com/Org",
        "https://github.com/Org/..",
        "https://github.com/Org/my book",
        'https://github.com/Org/a"b',
        "https://github.com/Org/a%22b",
        "https://github.com/Org/<b>book",
        "https://me:secret@github.com:port/Org/book",
        "https://org.github.io/book/",
        "ftp://example.edu/a/b",
        "javascript:void(0)",
        "mailto:me@example.edu",
    ],
)
def test_what_is_no_repository_is_refused_without_repeating_a_password(text):
    with pytest.raises(BookError, match="Give") as refusal:
        read_repository(text)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    "end", ["", "/", "/hub", "/hub/login?next=%2Fhub", "/user/me/lab/tree/a.ipynb", "/v2/gh/a/b/c"]
)
def test_a_hub_is_found_from_any_of_its_pages(end):
    assert read_hub(f"hub.example.edu{end}") == "https://hub.example.edu"
    assert read_hub(f"http://hub:8000/gpu%20class{end}") == "http://hub:8000/gpu%20class"


@pytest.mark.parametrize("text", ["", "a b", 'a"b', "a#1", "a@b", "-x", "a..b", "a/", "a\nb"])
def test_a_branch_that_a_link_could_not_carry_is_refused(text):
    with pytest.raises(BookError, match="use only letters"):
        read_branch(text)
