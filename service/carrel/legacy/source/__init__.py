"""Reading another application's database, which this package calls the source. Start at `database.py`.

Its schema is not known in advance, so these modules also work out which table and column holds what.
"""
