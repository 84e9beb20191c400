"""One module for each kind of file that holds rows. None of them knows what the rows mean."""
