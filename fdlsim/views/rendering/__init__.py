"""The parts of an answer, and how they are written as text, HTML and Markdown."""
