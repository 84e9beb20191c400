import pytest


@pytest.fixture
def quiz(store):
    """A store with the dataset `d`: four questions, 0 to 3, whose answer is A."""
    store.add_truth("d", [{"id": i, "question": f"Q{i}", "options": ["x", "y"], "answer": "A"} for i in range(4)])
    return store


@pytest.fixture
def ingest(quiz):
    """Stores a run of `d` that gets so many questions right."""

    def with_right_answers(right, model="m", **options):
        return quiz.ingest("d", {str(i): "A" if i < right else "B" for i in range(4)}, model=model, **options)[0]

    return with_right_answers
