"""The HTML report and the history chart.

`gather` reads the store, `charts` draws, `page` fills the templates, and `write` writes the file. Only `gather` and
`write` touch a store, so another front end can use the rest as it is.
"""
