"""Generates attrs models and async clients from OpenAPI documents.

`generate` runs three stages, each importing only from earlier ones: `reading` loads the document,
`modelling` reduces it to operations and types, and `emitting` writes Python. `manifest` carries a
package's names and other choices from one run to the next. `comparing` reports the differences
between two documents, or between a package and its regenerated self.
"""
