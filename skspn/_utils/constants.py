"""Numbers that many mechanisms share, because none of them gains from a value of its own."""

# Work is done a chunk at a time, so that memory does not grow with the table: so many rows, so many
# cells of a table, or so many values in an array that is much wider than the table.
CHUNK_ROWS = 2048
CHUNK_CELLS = 2**18
CHUNK_VALUES = 2**22

# So many rows give a share to about a percent, which is enough to choose or to calibrate by.
SMALL_SAMPLE = 2000
# What looks for rare things reads so many; more would cost time and change little.
LARGE_SAMPLE = 20_000
# Fewer rows are no evidence, and an estimate from so many counts as much as its prior.
EVIDENCE_ROWS = 25
# A label, or a departure from chance, with a smaller share of the rows gets no term of its own.
RARE_SHARE = 0.02
# A column stands in a regression or a test as so many quantiles, or as its commonest labels.
N_QUANTILES = 10
N_COMMON_LABELS = 6
# The level of a test whose false alarm costs little.
SIGNIFICANCE = 0.01

# Steps of an iteration that need not run to its end.
MAX_STEPS = 20
# Training holds out this share of the rows, and stops after so many epochs without a gain on them.
HELD_OUT_SHARE = 0.1
PATIENCE = 3

# A relative difference below this, or of fewer units in the last place, is the noise of arithmetic.
ROUNDING = 1e-9
ROUNDING_ULPS = 8
