"""Infrastructure that is independent of text processing: executors, storage and stage manifests."""
