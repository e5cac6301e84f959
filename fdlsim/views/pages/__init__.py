"""HTML: notebook cards, reports and sliders."""
