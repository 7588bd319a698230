"""Filling cells from the rest of a knowledge base, with confidences that its own cells have tested.

    similar rows → cheap predictors' votes → the model's guesses → one confidence for each object

`filler` is the way in, and `opening` makes one. `solver` answers one relation's cells, always as if
they were empty, so the `backtest` and the `audit` are the same work on cells whose content is
known. With documents, `passages`, `reading` and `evidence` give a second answer, and its sentence.
"""
