"""Upper limits on the size of a job."""

MAX_NODES = 100_000
MAX_PROCESSES = 2_000
MAX_EDGES = 2_000_000
MAX_FEATURES = 1_000_000
MAX_WORKING_SET = 8_192
MAX_MESSAGE_BYTES = 2**29
MAX_DENSE_FEATURES = 4096  # for the options that sum all cross-products
