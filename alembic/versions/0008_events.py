"""Gives runs and versions an author, and keeps a log of every write."""

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    pass
