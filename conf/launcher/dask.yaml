# Send jobs, outer folds and subset searches to Dask workers, which need no shared disk.
# docs/generate.py writes this file from runner/foldwise/execution/launchers/dask.py.
name: dask

# The scheduler's address. Without one, a cluster is started on 127.0.0.1.
address: null

# Seconds to wait for the scheduler to answer, and for it to have a worker.
timeout: 30.0
