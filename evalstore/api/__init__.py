"""The methods of `Store`, in groups. Each imports its operation when called, which keeps start-up short."""
