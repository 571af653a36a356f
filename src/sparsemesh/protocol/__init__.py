"""The peer protocol, with no I/O: codecs, rounds, tree sums, discovery and reliable links."""
