"""Raters' answers in the store."""

from pathlib import Path

from ckbc.evaluation.rating_tasks import Answers, Ratings, Task
from ckbc.review.stores.store import Store

_VERSION = "SELECT coalesce(max(id), 0) FROM ratings WHERE rater = ? AND task_id = ?"


class StaleRatingError(Exception):
    """The task was rated again, as in another tab, after this form was shown."""


class RatingStore(Store):
    """Raters' answers."""

    def add(
        self, request: str, rater: str, task: Task, answers: Answers, replaces: int | None = None
    ) -> None:
        """Save a rating. `replaces`, the `version` that the rater saw, must still be the latest."""
        with self._transaction() as database:
            [latest] = database.execute(_VERSION, (rater, task.id)).fetchone()
            repeated = database.execute("SELECT 1 FROM ratings WHERE request = ?", [request])
            if replaces not in (None, latest) and not repeated.fetchone():
                raise StaleRatingError
            database.execute(
                "INSERT INTO ratings (request, rater, task_id, task, answers) "
                "VALUES (?, ?, ?, ?, ?) ON CONFLICT (request) DO NOTHING",
                (request, rater, task.id, task.model_dump_json(), answers.model_dump_json()),
            )

    def version(self, rater: str, task_id: str) -> int:
        """Return a number that changes with each rating of the task, or 0 before the first."""
        return self._read(_VERSION, rater, task_id)[0][0]

    def ratings(self) -> Ratings:
        rows = self._read("SELECT rater, task_id, answers FROM ratings ORDER BY id")
        return {(rater, task): Answers.model_validate_json(given) for rater, task, given in rows}

    def of_rater(self, rater: str) -> dict[str, Answers]:
        """Return the rater's answers by task id, in the order of first rating."""
        rows = self._read("SELECT task_id, answers FROM ratings WHERE rater = ? ORDER BY id", rater)
        return {task: Answers.model_validate_json(given) for task, given in rows}


def ratings_in(path: Path) -> Ratings:
    """Return the ratings in the store at `path`, or none if it has not been made yet."""
    return RatingStore(path).ratings() if path.exists() else {}
