"""`Client.map`: any number of requests, each with one outcome.

- `job` is the handle. `work` holds its tasks, and the outcomes that wait to be taken.
- `live` makes ordinary calls. `batched` fills batches, and `batch` takes one through its life.
- `results` is what a store keeps, so that a job can go on after it was killed.
"""
