"""One peer: an OS process that holds one shard and exchanges messages with its neighbors."""
