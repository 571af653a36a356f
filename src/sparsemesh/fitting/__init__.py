"""The stages of a job, each decided among the peers: set-up, path, selection and refit."""
