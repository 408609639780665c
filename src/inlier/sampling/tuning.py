"""How hard the sampler works, and on what. None of these changes the posterior that it targets.

Costs are estimates in nanoseconds, never timings, so that one seed gives one run.
"""

# Stopping

MAX_RHAT = 1.01  # Vehtari et al. (2021)
# The bulk ESS of the main quantities, or this share of the draws where that is fewer.
MAIN_ESS, MAIN_ESS_SHARE = 1000, 0.25
OTHER_ESS_SHARE = 0.4  # of that, for the other quantities
MAX_ROUNDS = 7
MAX_EVALUATIONS = 2_000_000  # no round starts after so many
HOPELESS_NS = 2e10  # nor after this much work, if the proposal still all but misses

# Costs of one point

CHEAP_NS = 400  # below this, the run's fixed costs outweigh further proposals
DEAR_NS = 5000  # above this, a more exact mode repays its Newton steps

# Modes

MAX_NEWTON_STEPS = 40
NEGLIGIBLE = 16.0  # a mode with e^-16 of the mass changes no reported digit
# The gain in log density at which a climb ends, for cheap, middling and dear points, and what each
# dimension adds to it.
CLIMB_TOLERANCES, CLIMB_TOLERANCE_FOR_A_DIMENSION = (2.5, 1.2, 0.1), 0.03
PROBE = 0.35  # the finite-difference step, in standard deviations
CURVATURE_BLUR = 0.02  # it is longer where rounding would blur a curvature by more than this
# A climbing start is kept if it is within this of the heaviest, and so many times its last gain.
CLIMB_CREDIT, CLIMB_CREDIT_FOR_A_GAIN = 10, 20

# The proposal

VAGUE = 0.08  # a loose coordinate spans a few units, and with a smaller sd than this is Gaussian
WORTH_UNSKEWING_NS = 6e5  # for a point at each draw; a cheaper run would not repay the change
# Efficiency is the effective share of a batch of proposals. Adaptation ends at these, after so many
# pilots; a first pilot below the first is scouted, if ridges are likely.
GOOD_ENOUGH = (0.72, 0.45, 0.35, 0.25)
FULL_ADAPTATION_DRAWS = 3000  # a shorter run repays less adapting
MAX_PILOTS, POOLED_PILOTS = 6, 3
CHEAP_PILOT, LEAST_PILOT, LATER_PILOT = 1536, 128, 1024  # points
MAX_COMPONENTS = 48
# New components are added below this efficiency. At the first cheap pilot, moving the old ones is
# enough above the second.
GROWTH_EFFICIENCY, FIRST_GROWTH_EFFICIENCY = 0.55, 0.1
# The shares of the proposal that go to heavy-tailed safeguards, and to one component over all the
# others, where points are cheap and where they are not. Cheap points can afford more caution,
# and the shortest chains need it to reach the tails in time.
SAFEGUARD_SHARES, ENVELOPE_SHARES = (0.1, 0.01), (0.25, 0.12)
# Scouts walk on the target raised to this power, for at most so many rounds or nanoseconds.
SCOUT_TEMPERING, MAX_SCOUTINGS, SCOUT_NS = 0.6, 16, 2e7
SCOUT_GAIN = 0.1  # they stop when two rounds add less than this share to their range, on any side
SCOUT_EMPHASIS = 0.7  # the power of a scout's importance weight, in a fit to the scouts
SCOUTED_SAFEGUARD_SHARE = 0.3

# Chains

# The effective proposals wanted for each draw: where points are cheap, where they are not, and in
# a run of under so many draws, which must be all but independent to show an R-hat of 1.01.
CHEAP_THINNING, DEAR_THINNING = 1.7, 0.75
SHORT_RUN_THINNING, SHORT_RUN = 1.6, 2000
MAX_FIRST_THINNING, MAX_THINNING = 12, 64  # proposals for each draw
SHORTFALL = 0.75  # a batch with less than this share of the effective size wanted gets another
LOCAL_MOVE_EFFICIENCY = 0.2  # below this, each draw also takes local moves
HOPELESS_EFFICIENCY = 0.02  # below this, only local moves can help
MAX_FIRST_SWEEPS, RIDGE_SWEEPS = 16, 4
MANY_SWEEPS = 16  # from so many, the first half are a warm-up
LOCAL_ACCEPTANCE = 0.35  # near the best for a random walk in a few dimensions

# Chains with hidden values

# Stochastic EM takes at most so many rounds, from points so many sd about the mode.
MAX_SETTLINGS, SETTLING_JITTER = 12, 0.7
# Further modes are sought so many times, among so many proposals, below this efficiency.
MODE_HUNTS, HUNTING_DRAWS, HUNTING_EFFICIENCY = 2, 512, 0.2
# Python's part of a step takes so long. There are at most so many lanes, with at least so many
# draws each.
STEP_NS, MAX_LANES, LEAST_LANE_DRAWS = 4e5, 128, 24
# Two bands of lanes run on a thread each if a band's step takes between these times. A shorter one
# is mostly Python's, and a longer one is better shared by its rows.
BAND_STEP_NS, LONGEST_PIECE_NS = (5e5, 5e7), 2e8
SHORTEST_HIDDEN_TILE_NS = 2e6  # each tile holds the other threads up while Python prepares it
LANE_OVERHEAD_NS = 2000  # what Python adds to an evaluation
# A stage of warm-up has so many draws, and at least so many steps. It ends at this acceptance.
STAGE_DRAWS, LEAST_STAGE, MAX_STAGES, GOOD_ACCEPTANCE = 256, 4, 8, 0.4
GROWTH_ACCEPTANCE = 0.45  # below this, a stage adds components
# Warm-up lasts so many steps, and until the mean of a chain keeps at most this share of the offset
# that it began with, judged by the longest autocorrelation time.
LEAST_WARM_UP, MAX_MEMORY = 16, 0.004
# That time is also measured on so many flags, whose variance between the chains is at least this.
WATCHED_FLAGS, LEAST_DOUBT = 6, 0.08
STRETCHES = 4  # of a run, which are made again one by one while the chains may remember their start
LONGEST_WAIT = 3  # runs; chains that need more warm-up than this work harder instead
WAIT_AS_A_ROUND = 0.25  # of the `MAX_ROUNDS`, for one that only replaces the oldest draws
FIRST_TRIES, MAX_TRIES = 3, 8  # independent proposals in a step: in warm-up, and at most
LANE_LOCAL_ACCEPTANCE, LANE_SWEEPS = 0.28, 2  # below this, it also makes so many local moves
SWITCHED_ALONE = 0.25  # the share of the tries to reverse a hidden choice that keep the coordinates
DRIFT_ERRORS = 4.5  # standard errors of the chains' mean change, beyond which they are drifting
# The evidence takes so many guesses, of which the best must be this near the draws in log weight.
BRIDGE_DRAWS, WIDEST_BRIDGE = 512, 10.0
# Coefficients move by gradients if there are more than this, or if their number squared is more
# than this for each row. Independent proposals would need many passes over the data for a draw.
MANY_COEFFICIENTS, CROWDING = 60, 6.0
# With at least so many coefficients they do so too if the first two pilots stay below this
# efficiency, or if so many rounds fail. The second number is for a posterior of several relations.
SEVERAL_COEFFICIENTS, PROMISING_EFFICIENCY, PATIENT_ROUNDS = (10, 30), 0.05, 3
