"""The numbers that define a curve's default posterior, each with its reason.

Changing one changes published results. Those that only tune the search stand beside their code.
"""

import math

# A width, a time constant or a dose is known by its logarithm. A factor of ten is one sd.
LENGTH_LOG_SD = round(math.log(10), 1)
# The search takes the noise to be Student's t of three degrees of freedom, which a quarter of the
# rows cannot capture.
SEARCH_TAIL = 1 / 3
# On a ridge that the data leave open, the prior is centred where χ² has risen by this much. The
# best fit itself may lie any distance along it.
RIDGE_CHI2 = 1.0
# A length whose sign is not its start's, or is negative, must gain this much χ². A slightly convex
# Michaelis–Menten curve would otherwise get a large negative constant by chance.
OTHER_SIGN_CHI2 = 6.0
# A curve with a pole between two rows must gain this much χ². A pole can reach any outlier, but
# only from so narrow a range of values that the prior gives it about this much less.
POLE_CHI2 = 20.0
# A pooled parameter with no bounds has a log scale if its levels' median is so many of their errors
# above zero, and none of them is below it.
POSITIVE_ERRORS = 3.0
# On such a scale an outlying level lies at most this far from its population, so that its square
# is still a float. That cuts off about a thousandth of the outlying levels' prior.
FURTHEST_POOLED = 150.0
# An end of an interval is the prior's doing if priors this many times wider
WIDER_PRIORS = 4.0
# would move it this many times as far from the median.
OPEN_END_GROWTH = 1.25
# With uneven sampling, periods are scanned down to this share of the lower quartile of the gaps in
# x. The second applies where rows come in runs, as nights of observing do.
SHORTEST_PERIOD_IN_GAPS = 0.5, 0.1
# Few rows are cheap to scan, so periods go up to this many times shorter, while cycles times the
# rows stay below this.
DEEPER_SCAN = 10.0, 300_000
# A scan covers at most this many cycles across the data, which bounds its time.
MAX_CYCLES = 200_000
