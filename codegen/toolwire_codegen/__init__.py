"""Generates attrs models and async clients from OpenAPI documents.

`generate` runs three stages, each importing only from earlier ones: `reading` loads the document,
`modelling` reduces it to operations and types, and `emitting` writes Python. `comparing` uses the
first two stages to report the differences between two documents. `manifest` carries a package's
names from one run to the next.
"""
