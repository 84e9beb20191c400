"""Records which items a run was asked, and which a metric leaves out."""

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    pass
