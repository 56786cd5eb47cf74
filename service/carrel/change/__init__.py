"""The one way to change files: a plan made in private, published as one transaction, and recorded in one commit."""
