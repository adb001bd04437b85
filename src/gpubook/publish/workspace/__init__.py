"""The reader's own copy of the book, `my-book/`: its updates, and their progress."""

FOLDER = "my-book"
