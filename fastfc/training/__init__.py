"""From a user's rows and options to a trained predictor.

`fitting` is the whole course of a call, and the place to start reading. It takes its rows from a
`backend`, has `planning` settle the recipe, and runs the one `loop` under its `callbacks`.
"""
