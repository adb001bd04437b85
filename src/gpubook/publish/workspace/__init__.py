"""The reader's own copy of the book, `my-book/`: making it, updating it, and what is passed in it."""

FOLDER = "my-book"
