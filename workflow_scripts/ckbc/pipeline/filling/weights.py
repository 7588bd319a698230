"""Where the scales' weights start, before a backtest has moved them. See docs/methods/fill.md."""

from ckbc.pipeline.filling.scale import Prior

# By feature: its weight for a relation with one object and with many, and how far the cells of all
# relations and of one may move it.
_VOTES = {
    "constant": (-5.3, -5.4, 0.8, 0.8),
    "commonest": (0.1, 0.1, 0.1, 0.1),
    "lookup": (0.1, 0.1, 0.15, 0.15),
    "neighbours": (0.3, 0.3, 0.15, 0.15),
    "regression": (0.4, 0.4, 0.15, 0.15),
    "forest": (0.15, 0.05, 0.15, 0.15),
    "copy": (1.2, 1.2, 0.15, 0.15),
    "mirror": (1.0, 1.0, 0.15, 0.15),
}
_CANDIDATES = {
    "constant": (-0.6, -1.2, 0.7, 0.9),
    "cheap": (0.65, 0.6, 0.1, 0.15),
    "model": (0.75, 0.45, 0.1, 0.15),
    "behind_best": (-0.15, 0.1, 0.05, 0.1),
    "in_list": (0.0, 0.4, 0.2, 0.4),
    "in_list_by": (0.0, 1.5, 0.2, 0.4),
    "new_value": (0.5, -0.5, 0.3, 0.6),
    "in_a_case": (-0.3, -0.3, 0.2, 0.3),
    "echo": (-0.3, 0.0, 0.3, 0.8),
    "is_subject": (-1.0, -2.2, 0.5, 1.5),
    "none": (-0.1, -0.3, 0.05, 0.1),
    "is_none": (-0.3, -0.7, 0.3, 0.5),
    "agreeing": (0.3, 0.3, 0.3, 0.2),
    "new_subject": (0.0, 0.0, 0.3, 0.3),
}
# For cells whose passages have an answer.
_READINGS = {
    "constant": (0.25, 0.5, 0.4, 0.5),
    "model": (0.35, 0.27, 0.1, 0.1),
    "checked": (0.17, 0.25, 0.03, 0.03),
    "in_list_by": (1.0, 0.4, 0.2, 0.2),
    "usual_form": (0.85, 0.75, 0.2, 0.1),
    "is_subject": (-2.0, -2.0, 0.5, 1.0),
}
READING_FEATURES = tuple(_READINGS)
OF_READINGS = Prior(*zip(*_READINGS.values(), strict=True))
"""For an answer that was read in a passage."""
MAY_BE_UNSTATED = -1.45
"""Added to a reading's log-odds where, as with gaps, half of the cells have no stated answer."""
FEATURES = tuple(_CANDIDATES)
OF_VOTES = Prior(*zip(*_VOTES.values(), strict=True))
"""For the cheap predictors' votes, in the order of `PREDICTORS`."""
OF_CANDIDATES = Prior(*zip(*_CANDIDATES.values(), strict=True))
"""For the cheap predictors' chance and the model's guess together."""
