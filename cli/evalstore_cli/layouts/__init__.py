"""How each kind of result is arranged for people: a function from rows to a `Table`."""
