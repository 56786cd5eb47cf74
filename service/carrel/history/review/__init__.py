"""History as a person reviews it: entries, comparisons, the editor, and an undo that is shown before it is made."""
