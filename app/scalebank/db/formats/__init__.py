"""The stored formats: a versioned storage model for each JSON document and each blob.

docs/storage.md says how to change one.
"""
