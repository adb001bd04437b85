"""A one-line notebook output that the builder can recognise by its metadata."""

from dataclasses import dataclass
from html import escape
from typing import Any


@dataclass(frozen=True)
class Note:
    """A line of text, its CSS classes on the site, and what the builder is told about it."""

    text: str
    classes: str
    facts: dict[str, Any]

    def show(self) -> None:
        """Display the note in a notebook, or print it anywhere else."""
        from IPython import get_ipython
        from IPython.display import display

        if get_ipython() is None:
            print(self.text)
            return
        html = f'<p class="{self.classes}">{escape(self.text)}</p>'
        metadata = {"gpubook": self.facts}
        display({"text/html": html, "text/plain": self.text}, raw=True, metadata=metadata)
