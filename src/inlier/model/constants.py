"""The numbers that define the default posterior, each with its reason.

Changing one changes published results. How the posterior is sampled is tuned apart from these, in
`sampling.tuning`. Lengths are standardised: y and each column are in units of twice their spread.
"""

# Priors

# Wide beside any coefficient of standardised data (Gelman 2008), so that the data decide.
COEFFICIENT_SCALE = 10.0
# The median and log sd of Student's `nu`: heavy tails are expected, and Normal ones allowed.
NU_MEDIAN, NU_LOG_SD = 4.0, 1.0
# A curve's prior is this many standard errors wide, so that it does not narrow the posterior,
CURVE_PRIOR_ERRORS = 6.0
# but between these multiples of the parameter's size, so that an open ridge has an end.
CURVE_PRIOR_SIZES = 2.0, 10.0
# A factor on the error bars is log-uniform within this ratio of its rough value, either way. That
# prior gives the intervals of least squares.
ERROR_SCALE_RANGE = 1e4
# Noise of more than about this share of the signal would not be near Gaussian.
RELATIVE_SCATTER_SCALE = 0.25
# A term of a scatter formula changes the scatter by about this many e-folds over two of its sd.
SCATTER_TERM_SCALE = 2.5
# The population of true x is near the measured one: the sd of the Normal priors of its logits,
# means, shears and trends, and the median and log sd of its components' widths.
POPULATION_SDS = {"logits": 2.0, "means": 3.0, "shears": 1.5, "trends": 2.0}
POPULATION_WIDTH = 0.6, 1.0

# Outliers

# Past a half, the outliers would be the relation and the relation an outlier.
MAX_OUTLIER_FRACTION = 0.5
# Beta(1, 4) expects few outliers, so that clean sets of a few rows get no flags.
OUTLIER_FRACTION_SHAPE = 4.0
# Beta(4, 4) keeps both kinds of outlier in play, whatever the few that were seen suggest.
BACKGROUND_SHARE_SHAPE = 4.0
# Of a background that follows the relation: its offset, in the rough noise, and its trend.
FOLLOWING_SDS = 0.1, 0.05
# The background is at least so many rough scatters wide, and so many beside a skewed law or heaps.
# A narrower one would take in a bump in the good rows' own law.
BACKGROUND_RATIO, LOPSIDED_BACKGROUND_RATIO = 0.8, 2.0
# In standard deviations of an inlier. A narrower Cauchy would compete for the inliers.
CAUCHY_WIDTH = 3.0
# A row with greater odds of being an outlier is a clear one, for the majority rule. A background
# that has taken the good rows seldom has much greater odds, as the relation can reach them too.
CLEAR_ODDS = 3.0
# The rule allows this share of the rows that are left after each coefficient has taken one.
CLEAR_SHARE_OF_SPARE_ROWS = 0.6

# If so many outliers were measured beyond all the limits on one side, those limits censor none.
ROWS_BEYOND_A_LIMIT = 3

# Mislabelling is log-uniform from this share. Where few rows are certain, wrong labels cannot be
# told from a gentler slope, so a prior that expected some would steepen every clean fit.
LEAST_MISLABELLED = 1e-3
# Once labels may be wrong, even a step has a fair likelihood, so the prior must rule out absurd
# slopes. This factor on it is near the scale of Gelman, Jakulin, Pittau & Su (2008).
MISLABELLED_PRIOR_FACTOR = 0.3
# Added to an expected count, so that the noise of its logarithm stays finite as it goes to zero.
HALF_COUNT = 0.5

# Leverage

# The chance that a row of Gaussian predictors is called far.
FAR_TAIL = 1e-3
# Most rows form a spike, as imputed values do, if such a share of the rows lies on each side of
# them, and their spread is under this share of the distance to it.
SPIKE_FLANK, SPIKE_WIDTH = 0.15, 0.2
# Far rows stand apart if so many begin this many times further out than the bulk ends. The last
# one or two rows of a skewed tail often do so by chance.
APART_ROWS, APART_GAP = 3, 1.6
# The usual outlier fraction of far rows that stand apart, and of those that continue a tail.
APART_FRACTION, TAIL_FRACTION = 0.05, 0.005
# A far outlier has a wrong x, so its y ignores the relation.
FAR_BACKGROUND_SHARE = 0.9
# A cluster of more rows is one event, so what is left of that share does not add up over its rows.
FAR_CROWD = 8
# A category of fewer rows could be lost whole to the background, which frees its coefficient.
MIN_LEVEL_ROWS = 6
# In robust sd. A row beyond this in x would need a component of the population to itself.
STRAY_DISTANCE = 8.0
# The population's Gaussians have at most so many parameters together, and each so many rows for a
# dimension. A linear relation is consistent under one Gaussian, so more only add precision.
MAX_POPULATION_PARAMETERS, ROWS_FOR_A_COMPONENT = 12, 8
# A further Gaussian must move the estimates of true x by this much of their error bars, in rms.
LEAST_COMPONENT_SHIFT = 0.1

# Scatter

# An exact fit would otherwise have infinite density.
LEAST_SCATTER = 1e-10
# The same under a link, whose exponentials and logarithms are good to fewer digits.
LEAST_RELATIVE_SCATTER = 1e-8
# The least ratio of one row's scatter to a typical row's. Tied blanks would take it to zero.
LEAST_SCATTER_RATIO = 1e-3
# More levels with a scatter of their own would outgrow the sampler's proposals.
MAX_SCATTER_LEVELS = 11
# In a level of fewer rows, one gross error would pass for a large scatter.
LEAST_SCATTER_ROWS = 4

# Dependent rows

# LKJ(2) keeps a correlation of effects off ±1, where a few levels would often put it.
LKJ_SHAPE = 2.0
# Beta(1, 12) expects few outlying levels. With a handful of levels, more would let any one of them
# stand aside, and so hide the spread.
OUTLYING_LEVEL_SHAPE = 12.0
# A level of fewer rows is never outlying, since they could not show it: for measurements, and for
# yes or no.
LEAST_OUTLYING_ROWS = 2, 10
# Where no level has two rows, only the sum of the spread and the scatter is known. The scatter is
# then at least this share of its rough value, since at zero the levels would hide every outlier.
INSEPARABLE_FLOOR = 0.5
# The correlation length of serial noise runs from this many usual gaps between rows, below which it
# is white noise, to this many spans of a series, beyond which it is an offset.
SERIAL_LENGTHS = 0.5, 2.0
# Its prior falls as this power, as that of Fuglstad et al. (2019) does. A series seldom bounds the
# length from above, and a gentler fall would take most for random walks.
SERIAL_LENGTH_POWER = -1.5

# Kinds of noise

# The prior probability of each departure from even, symmetric, independent noise. They are small,
# so that clean data pay little: at 24 rows, all together widen an interval by about a tenth.
UNEVEN_PRIOR = 0.15
# A signal whose upper quartile is over so many times its lower one seldom has even noise. The odds
# of noise that follows it grow with that ratio, by up to the second number.
USUAL_SPAN, WIDEST_SPAN = 3.0, 20.0
# The factor on the odds of noise that grows as the root of the signal, where y may be counts.
COUNTS_ODDS = 10.0
SKEW_PRIORS = {1.0: 0.08, -1.0: 0.02}  # by side: a long upper tail is much the commoner
# A background that overlaps the good rows imitates a long tail, and has more ways to suit it than
# the skewed law has. It is charged this much log evidence for each row of overlap, which is half of
# what outliers gain that truly lie 2 to 5 standard deviations to one side.
OVERLAP_CHARGE = 0.15
# A response that is never negative has a floor at zero. The odds of a long upper tail are then
# raised by between the second pair of factors, as the relation is so many scatters above zero.
FLOOR_ODDS = (2.0, 4.0), (6.0, 1.0)
# A few rows cannot show that they are correlated, so coverage there rests on these. The first is
# shared among the predictors.
SERIAL_PRIOR, REPLICATES_PRIOR, FAR_SHARED_PRIOR = 0.4, 0.5, 0.08
# A whole set of replicates is a gross error with this probability. It then has a Cauchy
# distribution that is so many times as wide as a good set's.
GROSS_SET_PRIOR, GROSS_SET_WIDTH = 0.05, 10.0
# Those are scaled by the share of the variance that error bars leave, taken as at least this.
LEAST_UNSTATED = 0.25
# The weight of error bars being all of the independent noise, beside any one greater amount of it.
BARS_ALONE_ODDS = 4.0
# A kind is fitted if a quick estimate gives it this probability, and is then sampled if Laplace's
# approximation gives it this one. Widening covers the little that the others would add.
SCREENED_PROBABILITY, SAMPLED_PROBABILITY = 0.25, 0.05
# Where this share of the rows are limits, the measured ones look tighter than the noise is.
MANY_LIMITS = 0.15
# How often chance alone would move an estimate so far when its weights are made even. The move is
# ignored above the first, and counts in full below the second.
WEIGHTING_CHANCES = 0.01, 0.001
# Correlation is ignored below the first probability, or it would widen nearly every clean fit a
# little. It counts in full from the second.
WIDENED_PROBABILITIES = 0.2, 0.35
# Rival kinds' modes are climbed to within this log density, however dear that is.
EVIDENCE_TOLERANCE = 0.5
# Each value of an uneven scatter is log-normal about the quick estimate, with this log sd.
UNEVEN_LOG_SD = 0.8
# `skew` is log-uniform between these. Less is Gaussian in all but name, and more would take in
# gross errors.
SKEW_RANGE = 0.15, 1.3
# `taper` is log-uniform between these. A lognormal has none, and an exponential tail about 0.1.
TAPER_RANGE = 0.008, 1.0
# How near to a shifted lognormal the skewed law is. At 2, its short side has a soft edge.
SKEW_OFFSET = 2.0
# Measurement errors add this much of their share of the variance to exp(−2 × the offset), which
# best matches a lognormal plus Gaussian errors. Past the second share, the short side would have a
# long tail too, and take in outliers.
EDGE_BLUR, MOST_EDGE_SHARE = 0.8, 0.3
# A gap in the residuals parts gross errors from noise if it ends so many sd of the nearer rows out,
# and if a long tail would leave it with a chance of about e to the minus this.
GAP_DISTANCE, GAP_EVIDENCE = 4.5, 5.0
# Scores are often unevenly spaced, so a gap must end further out to take rows off their scale.
HEAP_GAP_DISTANCE = 7.0
# So many neighbours that a rough fit misses drift away from it if no step between them, or to the
# next row, is over this share of the furthest miss. They are good rows if least squares then leaves
# none beyond so many sd; a narrow spectral line does not pass.
DRIFT_ROWS, DRIFT_STEP, MISFIT_DISTANCE = 5, 1 / 3, 4.5
# The same goes for the rows that a rough fit holds, if they are this share of all and at least so
# many, and a bend explains this share of their variance.
BEND_HELD, BEND_ROWS, BEND_SHARE = 0.85, 24, 0.4
# A value of y that so many rows share, and such a share of them, is a heap. One row fewer will do
# if that is half of the table.
HEAP_ROWS, HEAP_SHARE = 5, 0.08
# If heaps hold this share of the rows, the others are no outliers as far as they run on from them.
LARGE_HEAP_SHARE = 1 / 3
# A gap that an exponential tail would leave with this chance does not end them.
TAIL_GAP_CHANCE = 0.04
# So it is with a pile: that share of the rows, within this many interquartile ranges of a bound.
# The skewed law can hardly be so steep. An exponential has 0.37, and χ² of one degree 0.15.
PILE_WIDTH = 0.28
# The response's own scale ends at a gap of so many standard deviations of the rows before it.
SCALE_GAP = 3.0
# It must also be wider than a multiple of their range. That runs between the second pair of numbers
# as the share of the rows beyond the gap runs between the first.
SCALE_SPANS = (0.0, 0.175), (0.25, 2.0)
# With heaps, the scatter is at least this share of that about least squares on the rows of that
# scale. A narrower law would collapse onto a heap, and call the other rows outliers. That takes
# half of the rows, so the floor falls away where the heaps hold fewer.
HEAP_FLOOR = 0.8
# With a heap, so few values are a scale of scores: the first number always, and up to the second
# where there are so many rows for each.
MAX_SCORES, ROWS_FOR_A_SCORE = (12, 25), 20
# The variance of correlated noise, over that of the independent noise beside it, has one of these
# values. Along a predictor it stays alike over between one row and this share of the rows, or so
# many rows if that is more.
CORRELATED_VARIANCES = 0.04, 0.2, 1.0, 3.5, 12.0, 50.0
LONGEST_CORRELATION, LEAST_LONGEST_ROWS = 0.125, 10
# The prior grows as a power of variance times length. Weak correlation matters only in long tables,
# which can show it, and in short ones it would use up the prior to no purpose. So the power runs
# between the second pair of numbers as the rows run between the first.
SERIAL_PRIOR_POWERS = (12, 40), (1.0, 0.2)
# A series of so many evenly spaced rows may drift without bound, with this share of that prior. In
# fewer, independent noise would too often pass for such a random walk.
RANDOM_WALK_ROWS, RANDOM_WALK_SHARE = 40, 0.3
# The variance of an error that replicates share lies between these, or from the last number over
# the rows in a set if that is less.
REPLICATE_VARIANCES, LEAST_SET_VARIANCE = (0.1, 50.0), 4.0
# The prior of its logarithm grows as a power, which runs between the second pair of numbers as the
# rows in a set run between the first. Large sets are mostly the levels of a coarse predictor, which
# the formula misses by a little.
REPLICATES_PRIOR_POWERS = (8, 64), (0.4, -0.5)
# That of an error which a far cluster shares is log-uniform between these, as it may be gross.
FAR_SHARED_VARIANCES = 0.2, 1e5
# Where the good rows' mean is taken by least squares, no row has more than this many times the
# median weight. Under a form that is a little wrong, the fit would rest on a few quiet rows.
MAX_WEIGHT_RATIO = 9.0
