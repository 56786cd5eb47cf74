"""Search by meaning, for `find_passages`. It needs the extra `carrel[semantic]` and a model.

`fusion.py` adds the model's view to the keyword scores. `model.py` asks the model, which runs in `model_process.py`.
`background_vectors.py` gives the passages their vectors, and `vectors.py` stores them.
"""
