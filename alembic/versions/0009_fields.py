"""Keeps confidences, several right options, synonyms and candidates."""

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    pass
