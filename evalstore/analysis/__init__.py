"""The questions that a store answers: leaderboards, comparisons, gates and items."""
