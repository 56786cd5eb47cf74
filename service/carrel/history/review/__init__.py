"""History as a person reviews it: entries, comparisons, and an undo that is shown before it is made."""
