"""Why a model predicts what it does: contributions, importances and gradients.

A column's contribution is its Shapley value: what the prediction gains, on average, when the column
changes from a reference row's value to its own. `profile` describes the training columns,
`references` makes rows from that or from a user's background, and `estimators` prepares each member
for the loops of `_contributions.pyx`. `combining` carries their results on to the model's outputs.
"""
