"""The rows of training, from a user's chunks to shuffled windows of encoded rows.

`chunks` reads and surveys them, `examples` prepares them, `blocks` and `spool` hold them for
access in any order, `summary` describes them, and `loader` draws windows from the blocks.
"""
