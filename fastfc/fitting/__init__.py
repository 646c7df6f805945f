"""The training plan that arrays, streams and Dask share.

`chunks` reads and summarizes a user's rows, `blocks` holds them for access in any
order, `feed` draws encoded windows from the blocks, `members` trains a model's networks
on one window, `run` walks the windows, and `calibration` ends the run.
"""
