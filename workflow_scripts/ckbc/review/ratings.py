"""Raters' answers in the store."""

from ckbc.evaluation.rating_tasks import Answers, Ratings, Task
from ckbc.review.store import Store


class RatingStore(Store):
    def add(self, request: str, rater: str, task: Task, answers: Answers) -> None:
        with self._transaction() as database:
            database.execute(
                "INSERT INTO ratings (request, rater, task_id, task, answers) "
                "VALUES (?, ?, ?, ?, ?) ON CONFLICT (request) DO NOTHING",
                (request, rater, task.id, task.model_dump_json(), answers.model_dump_json()),
            )

    def ratings(self) -> Ratings:
        rows = self._read("SELECT rater, task_id, answers FROM ratings ORDER BY id")
        return {(rater, task): Answers.model_validate_json(given) for rater, task, given in rows}

    def of_rater(self, rater: str) -> dict[str, Answers]:
        """By task id, in the order of first rating."""
        rows = self._read("SELECT task_id, answers FROM ratings WHERE rater = ? ORDER BY id", rater)
        return {task: Answers.model_validate_json(given) for task, given in rows}
